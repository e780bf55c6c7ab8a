# @package _global_
env:
  id: CliffWalking-v1
schedule:
  total_steps: 50_000
