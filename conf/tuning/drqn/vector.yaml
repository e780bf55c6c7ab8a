# @package _global_
network:
  hidden: [64]
  lstm: 64
agent:
  n_step: 5
optimizer:
  name: adam
  learning_rate: 2.0e-3
  square_decay: 0.999
replay:
  batch_size: 16
  sequence_steps: 24
  burn_in_steps: 8
schedule:
  steps_per_update: 8
