# @package _global_
# Source: Wang et al. 2016, without prioritized replay.
defaults:
  - double

network:
  dueling: true
  two_streams: true
  shared_bias: false
  torso_gradient_scale: 0.7071067811865475 # 1 / sqrt(2), for the two streams
optimizer:
  learning_rate: 6.25e-5
  max_grad_norm: 10.0
