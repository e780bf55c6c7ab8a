# @package _global_
agent:
  n_step: 10
  huber_delta: 1.0
