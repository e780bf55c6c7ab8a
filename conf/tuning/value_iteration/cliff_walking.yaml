# @package _global_
schedule:
  total_steps: 4_000
