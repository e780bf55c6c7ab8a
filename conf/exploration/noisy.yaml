# @package _global_
# Fortunato et al. 2018: learnt noise in the weights takes the place of ε.
exploration:
  name: epsilon
network:
  noisy: true
schedule:
  epsilon:
    start: 0.0
    end: 0.0
