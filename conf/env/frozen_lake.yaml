# @package _global_
env:
  id: FrozenLake-v1
schedule:
  total_steps: 300_000
