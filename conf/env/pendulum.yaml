# @package _global_
env:
  id: Pendulum-v1
schedule:
  total_steps: 20_000
eval:
  every_steps: 5_000
