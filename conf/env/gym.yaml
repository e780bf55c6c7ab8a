# @package _global_
# Any Gymnasium environment: `env=FrozenLake-v1` means `env=gym env.id=FrozenLake-v1`.
