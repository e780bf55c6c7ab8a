# @package _global_
# Deep Q-learning from demonstrations. Source: Hester et al. 2018, at sizes for a laptop.
# docs/demonstrations.md lists the departures.
defaults:
  - /sizes/classic_tasks

env:
  num_envs: 32
agent:
  name: dqn
  gamma: 0.99 # per step
  n_step: 10
  double: true
  loss: huber
  clip_rewards: true
  demo_margin: 0.8
network:
  torso: convolutional
  convolutions: [[16, 8, 4], [32, 4, 2]] # filters, size, stride
  hidden: [256]
  dueling: true
  contrast_gain: 4.0
  init: lecun
  distribution: none
optimizer:
  name: adam
  learning_rate: 3.0e-4
  final_rate_share: 0.1
  eps: 1.0e-6
  weight_decay: 1.0e-5
replay:
  capacity: ${fit:300_000,1}
  batch_size: 32
  prioritized: true
  priority_exponent: 0.4
  importance_start: 0.6
  demo_share: 0.5
schedule:
  total_steps: 2_500_000
  pretrain_updates: ${fit:30_000,0.05}
  steps_per_update: 8
  target_period_steps: ${fit:1_000,0.25}
  epsilon:
    steps: ${fit:100_000,0.05}

when:
  always: # It starts from the demonstrator's way of playing, so random play would only waste steps.
    schedule:
      warmup_steps: 0
      epsilon: {start: 0.01, end: 0.01}
  mountain_car:
    agent: {loss: squared}
