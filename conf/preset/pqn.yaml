# @package _global_
# Source: Gallici et al. 2025, and its code (mttga/purejaxql).
defaults:
  - /sizes/classic_tasks

env:
  num_envs: 128
agent:
  name: pqn
  gamma: 0.99 # per step
  trace_decay: 0.65
  loss: squared
  clip_rewards: true
network:
  torso: convolutional
  convolutions: [[32, 8, 4], [64, 4, 2], [64, 3, 1]] # filters, size, stride
  hidden: [512]
  layer_norm: true
  init: he
  distribution: none
optimizer:
  name: radam
  learning_rate: 2.5e-4
  max_grad_norm: 10.0
replay:
  batch_size: 128 # with the next two: 2 epochs of 32 minibatches
schedule:
  steps_per_update: 64
  steps_per_round: ${fit:4_096,0.05} # a rollout of 32 steps in each environment
  total_steps: 50_000_000
  epsilon:
    end: 0.001
    steps: ${fit:5_000_000,0.1}

when:
  always:
    schedule:
      warmup_steps: 0 # There is no replay to fill.
  pixels:
    env: {num_envs: 32}
    replay: {batch_size: 64}
    schedule:
      steps_per_update: 32
      steps_per_round: ${fit:1_024,0.02}
  # The rollouts, the batches and lambda are purejaxql's for CartPole. The rest is ours: it scales
  # rewards by 0.1, its rate falls from 1e-4 to 0, and its epsilon ends at 0.2.
  vector:
    env: {num_envs: 32}
    agent: {trace_decay: 0.95}
    optimizer: {learning_rate: 1.0e-3, final_rate_share: 0.02}
    replay:
      batch_size: 128 # with the next two: 4 epochs of 16 minibatches
    schedule:
      steps_per_update: 32
      steps_per_round: ${fit:2_048,0.02}
      total_steps: 500_000
      epsilon:
        steps: ${fit:100_000,0.2}
