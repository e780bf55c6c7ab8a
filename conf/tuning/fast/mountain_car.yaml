# @package _global_
agent:
  loss: squared
