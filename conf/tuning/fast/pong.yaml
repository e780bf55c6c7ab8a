# @package _global_
# Pong is learnt sooner than most games. Only the length differs.
schedule:
  total_steps: 700_000
