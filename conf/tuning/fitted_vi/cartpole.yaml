# @package _global_
network:
  feature_size: 5
agent:
  model:
    width: 0.3
