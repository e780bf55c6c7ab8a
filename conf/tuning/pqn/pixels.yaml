# @package _global_
env:
  num_envs: 32
replay:
  batch_size: 64
schedule:
  steps_per_update: 32
  steps_per_round: ${fit:1_024,0.02}
