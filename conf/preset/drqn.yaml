# @package _global_
# Source: Hausknecht and Stone 2015, and its code (mhauskn/dqn). docs/algorithms.md lists the
# departures. Its flickering games are env.flicker=0.5.
defaults:
  - override /network: recurrent
  - override /optimizer: adadelta

env:
  atari:
    frame_stack: 1
    frame_skip: 5
    max_pool: false
    noop_max: 0
    life_loss_terminal: false
network:
  lstm: 512
agent:
  loss: squared
optimizer:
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
