# @package _global_
env:
  id: CartPole-v1
schedule:
  total_steps: 50_000
eval:
  every_steps: 5_000
