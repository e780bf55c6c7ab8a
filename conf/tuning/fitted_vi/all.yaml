# @package _global_
replay:
  capacity: ${fit:40_000,1}
  batch_size: 4096 # the states at which V is fitted
schedule:
  total_steps: 40_000
  warmup_steps: ${fit:10_000,0.25}
  steps_per_update: ${fit:5_000,0.125} # An update refits the model and the values.
  steps_per_round: 1
  target_period_steps: 0
  epsilon:
    start: 0.3
    end: 0.3
eval:
  every_steps: 10_000
