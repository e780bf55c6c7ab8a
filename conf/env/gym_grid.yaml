# @package _global_
# Any Gymnasium environment with a board or a small map.
schedule:
  total_steps: 500_000
