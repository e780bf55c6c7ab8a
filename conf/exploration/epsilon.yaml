# @package _global_
# ε-greedy, on the preset's schedule.
exploration:
  name: epsilon
network:
  noisy: false
