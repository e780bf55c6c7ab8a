# @package _global_
# Any Gymnasium environment: `env=Blackjack-v1` means `env=gym env.id=Blackjack-v1`.
schedule:
  total_steps: 200_000
