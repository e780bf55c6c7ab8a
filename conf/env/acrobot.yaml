# @package _global_
env:
  id: Acrobot-v1
schedule:
  total_steps: 100_000
eval:
  every_steps: 10_000
