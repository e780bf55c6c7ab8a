# @package _global_
# Anything that is not an image is flattened into a vector.
defaults:
  - override /network: mlp

env:
  num_envs: 8
  sticky: 0.0
  atari: null
network:
  contrast_gain: null
  init: uniform
  standardize: true
  v_min: -100.0 # rewards up to 1 in size, at a gamma of 0.99
  v_max: 100.0
agent:
  clip_rewards: false
optimizer:
  learning_rate: 1.0e-3
replay:
  capacity: ${fit:100_000,1}
  batch_size: 64
schedule:
  total_steps: 100_000
  warmup_steps: ${fit:1_000,0.1}
  steps_per_update: 2
  target_period_steps: ${fit:200,0.25}
  epsilon:
    end: 0.05
    steps: ${fit:20_000,0.2}
eval:
  protocol: auto
