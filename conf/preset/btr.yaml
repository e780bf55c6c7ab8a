# @package _global_
# Source: Clark et al. 2025 (Beyond the Rainbow), and its code.
defaults:
  - nature

env:
  num_envs: 64
  sticky: 0.25
  atari:
    life_loss_terminal: false
network:
  torso: impala
  impala: [32, 64, 64] # channels
  hidden: [512]
  spectral_norm: true
  impala_pool: 6
  dueling: true
  two_streams: true
  noisy: true
  distribution: implicit
  atoms: 8
agent:
  gamma: 0.997
  n_step: 3
  munchausen: true
  munchausen_online: true
optimizer:
  name: adam
  square_decay: 0.999
  learning_rate: 1.0e-4
  eps: 1.953125e-5 # 0.005 over the batch size
  max_grad_norm: 10.0
replay:
  prioritized: true
  capacity: ${fit:1_048_576,1}
  batch_size: 256
  priority_exponent: 0.2
  importance_start: 0.45
  importance_end: 0.45
schedule:
  warmup_steps: ${fit:200_000,0.1}
  steps_per_update: 64
  target_period_steps: ${fit:32_000,0.25}
  epsilon:
    end: 0.01
    steps: ${fit:2_000_000,0.04}
    exponential: true
    off_steps: ${fit:25_000_000,0.5}
eval:
  protocol: auto
