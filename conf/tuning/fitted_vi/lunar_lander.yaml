# @package _global_
network:
  feature_size: 2
agent:
  model:
    width: 0.3
