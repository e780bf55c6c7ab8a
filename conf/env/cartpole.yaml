# @package _global_
env:
  id: CartPole-v1
network:
  hidden: [128, 128]
  standardize: false
  v_min: 0.0
  v_max: 200.0
agent:
  gamma: 0.995 # A slow drift off the track takes hundreds of steps to matter.
  huber_delta: 100.0 # A fall is an error of this size, and rare, so it must not be clipped.
optimizer:
  learning_rate: 2.3e-3
  final_rate_share: 0.02
schedule:
  total_steps: 50_000
  steps_per_round: ${fit:256,0.05}
  target_period_steps: ${fit:256,0.25}
  epsilon:
    end: 0.2 # Keeps falls in the replay, so that they are not forgotten.
    steps: ${fit:8_000,0.2}
eval:
  every_steps: 5_000
