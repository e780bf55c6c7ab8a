# @package _global_
env:
  id: Acrobot-v1
network:
  hidden: [128, 128]
  standardize: false
  v_min: -100.0
  v_max: 0.0
optimizer:
  final_rate_share: 0.02
eval:
  every_steps: 10_000
