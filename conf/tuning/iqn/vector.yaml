# @package _global_
network:
  atoms: 8
