# @package _global_
env:
  id: Pendulum-v1
network:
  hidden: [128, 128]
  standardize: false
  v_min: -800.0
  v_max: 0.0
agent:
  gamma: 0.98
optimizer:
  learning_rate: 1.0e-3
  final_rate_share: 0.1
replay:
  batch_size: 128
schedule:
  total_steps: 20_000
eval:
  every_steps: 5_000
