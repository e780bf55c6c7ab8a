# @package _global_
network:
  hidden: [64, 64] # one layer before the LSTM, and one after
  lstm: 64
  layer_norm: true # Without it, large values drive the LSTM into saturation.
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
