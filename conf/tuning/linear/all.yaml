# @package _global_
network:
  hidden: []
  init: zeros
optimizer:
  learning_rate: 0.5 # The features have a length near 1, so this is like a table's step size.
  final_rate_share: 0.02
replay:
  consecutive: true
  capacity: ${fit:4_096,1}
  batch_size: 1
schedule:
  warmup_steps: 0
  steps_per_update: 1
  steps_per_round: 1
  target_period_steps: 0
