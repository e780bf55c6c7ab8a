# @package _global_
defaults:
  - continuous_vector
  - override /network: dqn2013

replay:
  capacity: ${fit:50_000,1}
  batch_size: 64
