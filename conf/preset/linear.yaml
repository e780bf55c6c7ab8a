# @package _global_
# Q-learning with a weighted sum of fixed features, one step at a time.
defaults:
  - override /optimizer: sgd

agent:
  loss: squared
network:
  features: tiles
  feature_size: 9
