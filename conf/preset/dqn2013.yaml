# @package _global_
# Source: Mnih et al. 2013. Where the paper is silent, the values are those of a replica,
# spragunr/deep_q_rl (run_nips.py). docs/algorithms.md lists the departures.
defaults:
  - nature

env:
  atari:
    crop: true
    max_pool: false
    noop_max: 0 # replica
    life_loss_terminal: false # replica
network:
  convolutions: [[16, 8, 4], [32, 4, 2]] # filters, size, stride
  hidden: [256]
  init: small_normal # replica
agent:
  gamma: 0.95 # replica
  loss: squared
optimizer: # replica
  name: rmsprop
  learning_rate: 2.0e-4
  eps: 1.0e-6 # inside the square root
  square_decay: 0.99
schedule:
  total_steps: 10_000_000 # the paper's "frames", read as steps
  warmup_steps: ${fit:100,0.1} # replica
  steps_per_update: 1
eval:
  protocol: dqn2013

when:
  always:
    schedule:
      target_period_steps: 0 # The 2013 algorithm has no target network.
  space_invaders: # The lasers blink, and every fourth frame would miss them.
    env:
      atari: {frame_skip: 3}
