# @package _global_
defaults:
  - /tuning/fast/lunar_lander
