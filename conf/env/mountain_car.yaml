# @package _global_
env:
  id: MountainCar-v0
network:
  hidden: [128, 128]
  standardize: false
  v_min: -100.0
  v_max: 0.0
optimizer:
  learning_rate: 3.0e-3
  final_rate_share: 0.02
schedule:
  total_steps: 150_000
  target_period_steps: ${fit:500,0.25}
  epsilon:
    steps: ${fit:50_000,0.34}
    hold_steps: 20 # Pushes that change at every step cancel out, and never reach the goal.
eval:
  every_steps: 15_000
