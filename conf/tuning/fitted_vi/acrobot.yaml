# @package _global_
network:
  feature_size: 3
agent:
  model:
    width: 0.3
