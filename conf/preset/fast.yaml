# @package _global_
# DQN tuned for score per minute on a laptop. docs/performance.md has its results.
defaults:
  - override /network: dqn2013
  - override /optimizer: adam

env:
  num_envs: 32
network:
  dueling: true
  contrast_gain: 4.0
  init: lecun
agent:
  n_step: 3
optimizer:
  learning_rate: 3.0e-4
  final_rate_share: 0.1
  eps: 1.0e-6
replay:
  capacity: ${fit:300_000,1}
schedule:
  total_steps: 2_500_000
  warmup_steps: ${fit:5_000,0.1}
  steps_per_update: 8
  target_period_steps: ${fit:1_000,0.25}
  epsilon:
    end: 0.01
    steps: ${fit:100_000,0.05}
