# @package _global_
agent:
  gamma: 0.99
  n_step: 10
replay: # Nothing is hidden here, so short sequences do.
  sequence_steps: 8
  burn_in_steps: 4
schedule:
  steps_per_update: 4
