# @package _global_
env:
  id: MountainCar-v0
schedule:
  total_steps: 150_000
eval:
  every_steps: 15_000
