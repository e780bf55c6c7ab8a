# @package _global_
# A linear model needs few steps, whatever the environment.
schedule:
  total_steps: 5_000
eval:
  every_steps: 1_000
