# @package _global_
# Source: Mnih et al. 2015, with details from DeepMind's dqn_zoo.
# docs/algorithms.md lists the departures.
defaults:
  - /sizes/classic_tasks

env:
  num_envs: 16
agent:
  name: dqn
  gamma: 0.99 # per step
  loss: huber
  clip_rewards: true
network:
  torso: convolutional
  convolutions: [[32, 8, 4], [64, 4, 2], [64, 3, 1]] # filters, size, stride
  hidden: [512]
  distribution: none
optimizer:
  name: centered_rmsprop
  learning_rate: 2.5e-4
  eps: 9.765625e-6 # inside the square root; the paper's 0.01 over 32^2, as the loss is a mean
  square_decay: 0.95
replay:
  capacity: ${fit:1_000_000,1} # steps, over all environments
  batch_size: 32
schedule:
  total_steps: 50_000_000
  warmup_steps: ${fit:50_000,0.1}
  steps_per_update: 4
  target_period_steps: ${fit:10_000,0.25}
  epsilon:
    end: 0.1
    steps: ${fit:1_000_000,0.2}
eval:
  protocol: noop_5min
