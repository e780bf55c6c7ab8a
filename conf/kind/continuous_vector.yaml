# @package _global_
# The presets for continuous actions are written for vectors, so only the run's length changes.
env:
  sticky: 0.0
  atari: null
network:
  standardize: true
schedule:
  total_steps: 100_000
