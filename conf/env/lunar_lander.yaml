# @package _global_
# Needs the box2d extra.
env:
  id: LunarLander-v3
network:
  hidden: [128, 128]
  standardize: false
  v_min: -200.0
  v_max: 200.0
optimizer:
  final_rate_share: 0.02
replay:
  batch_size: 128
schedule:
  total_steps: 350_000
  steps_per_update: 4
  target_period_steps: ${fit:500,0.25}
  epsilon:
    steps: ${fit:50_000,0.2}
eval:
  every_steps: 35_000
