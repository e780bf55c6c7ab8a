# @package _global_
env:
  id: Acrobot-v1
network:
  hidden: [128, 128]
optimizer:
  final_rate_share: 0.02
eval:
  every_steps: 10_000
