# @package _global_
defaults:
  - /tuning/tabular/all

env:
  num_envs: 4
schedule:
  total_steps: 20_000
