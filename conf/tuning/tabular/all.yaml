# @package _global_
# Each step is learnt from once, as it comes.
env:
  num_envs: 16
optimizer:
  learning_rate: 1.0
replay:
  consecutive: true
  capacity: ${fit:4_096,1}
  batch_size: 1
schedule:
  warmup_steps: 0
  steps_per_update: 1
  steps_per_round: 1
  target_period_steps: 0
