# @package _global_
agent:
  target_tau: 0.02
