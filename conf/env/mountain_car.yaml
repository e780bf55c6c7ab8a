# @package _global_
env:
  id: MountainCar-v0
