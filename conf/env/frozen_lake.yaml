# @package _global_
env:
  id: FrozenLake-v1
schedule:
  total_steps: 200_000
eval:
  every_steps: ${fit:20_000,0.25}
