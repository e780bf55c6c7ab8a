# @package _global_
# Source: van Hasselt et al. 2019 (data-efficient Rainbow), as Kaixhin/Rainbow reproduces it.
defaults:
  - rainbow

env:
  num_envs: 4
network:
  convolutions: [[32, 5, 5], [64, 5, 5]] # filters, size, stride
  hidden: [256]
agent:
  n_step: 20
optimizer:
  learning_rate: 1.0e-4
  eps: 1.5e-4
replay:
  capacity: ${fit:100_000,1}
schedule:
  total_steps: 100_000
  warmup_steps: ${fit:1_600,0.1}
  steps_per_update: 1
  target_period_steps: ${fit:2_000,0.25}
eval:
  protocol: atari100k
