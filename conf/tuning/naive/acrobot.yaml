# @package _global_
defaults:
  - /tuning/fast/acrobot
