# @package _global_
network:
  features: fourier
  feature_size: 4
