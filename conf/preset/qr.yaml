# @package _global_
# Source: Dabney et al. 2018 (QR-DQN), with details from DeepMind's dqn_zoo.
defaults:
  - c51

network:
  distribution: quantile
  atoms: 201
optimizer:
  learning_rate: 5.0e-5

when:
  vector:
    network: {atoms: 32}
