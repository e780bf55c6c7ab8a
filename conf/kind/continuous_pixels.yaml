# @package _global_
defaults:
  - continuous_vector
  - override /network: dqn2013

network:
  standardize_image: true
replay:
  capacity: ${fit:50_000,1}
  batch_size: 64
