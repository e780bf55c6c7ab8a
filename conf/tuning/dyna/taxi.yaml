# @package _global_
defaults:
  - /tuning/tabular/taxi
