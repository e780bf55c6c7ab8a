# @package _global_
defaults:
  - /tuning/fast/mountain_car
