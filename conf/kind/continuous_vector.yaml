# @package _global_
# Beyond the papers, observations are standardised, since their units can be anything.
env:
  sticky: 0.0
  atari: null
network:
  standardize: true
schedule:
  total_steps: 100_000
eval:
  protocol: auto
