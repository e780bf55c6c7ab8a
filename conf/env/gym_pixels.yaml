# @package _global_
# Any Gymnasium environment with images.
schedule:
  total_steps: 500_000
