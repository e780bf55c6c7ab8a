# @package _global_
env:
  id: Taxi-v4
schedule:
  total_steps: 100_000
