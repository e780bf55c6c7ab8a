# @package _global_
# Having no target network is part of the algorithm, so no environment's tuning may add one.
schedule:
  target_period_steps: 0
