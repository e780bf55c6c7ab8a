# @package _global_
# Source: Gallici et al. 2025, and its code (mttga/purejaxql).
defaults:
  - override /optimizer: radam

env:
  num_envs: 128
network:
  layer_norm: true
  init: he
agent:
  learner: rollout
  loss: squared
  trace_decay: 0.65
optimizer:
  max_grad_norm: 10.0
replay:
  batch_size: 128 # with the next two: 2 epochs of 32 minibatches
schedule:
  steps_per_update: 64
  steps_per_round: ${fit:4_096,0.05} # a rollout of 32 steps in each environment
  epsilon:
    end: 0.001
    steps: ${fit:5_000_000,0.1}
