# @package _global_
env:
  id: Acrobot-v1
