# @package _global_
agent:
  double: true
  loss: squared
