# @package _global_
# These are part of the algorithm, so no environment's tuning may change them.
replay:
  capacity: ${schedule.steps_per_round}
schedule:
  warmup_steps: 0
  target_period_steps: 0
