# @package _global_
# Source: Hausknecht and Stone 2015, and its code (mhauskn/dqn). docs/algorithms.md lists the
# departures. Its flickering games are env.flicker=0.5.
defaults:
  - nature

env:
  atari:
    frame_stack: 1
    frame_skip: 5
    max_pool: false
    noop_max: 0
    life_loss_terminal: false
network:
  hidden: []
  lstm: 512 # in place of DQN's dense layer
agent:
  loss: squared
optimizer:
  name: adadelta
  learning_rate: 0.1
  eps: 1.0e-8
  square_decay: 0.95
  max_grad_norm: 10.0
replay:
  capacity: ${fit:400_000,1}
  sequence_steps: 10
  burn_in_steps: 0 # The paper starts each sequence from a blank state.
schedule:
  total_steps: 10_000_000
  steps_per_update: 1
eval:
  protocol: dqn2013 # no no-ops, and an epsilon of 0.05

when:
  vector:
    agent: {n_step: 5}
    network:
      hidden: [64, 64] # one layer before the LSTM, and one after
      lstm: 64
      layer_norm: true # Without it, large values drive the LSTM into saturation.
    optimizer: {name: adam, learning_rate: 2.0e-3, square_decay: 0.999}
    replay: {batch_size: 16, sequence_steps: 24, burn_in_steps: 8}
    schedule: {steps_per_update: 8}
  cartpole:
    agent: {gamma: 0.99, n_step: 10}
    replay: {sequence_steps: 8, burn_in_steps: 4} # Nothing is hidden here, so short ones do.
    schedule: {steps_per_update: 4}
