# @package _global_
env:
  id: Taxi-v4
schedule:
  total_steps: 100_000
eval:
  every_steps: ${fit:20_000,0.25}
