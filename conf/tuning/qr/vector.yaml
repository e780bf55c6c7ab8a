# @package _global_
network:
  atoms: 32
