# @package _global_
# Source: Mnih et al. 2013. Where the paper is silent, the values are those of a replica,
# spragunr/deep_q_rl (run_nips.py). docs/algorithms.md lists the departures.
# tuning/dqn2013/all.yaml turns the target network off.
defaults:
  - override /network: dqn2013
  - override /optimizer: rmsprop

env:
  atari:
    crop: true
    max_pool: false
    noop_max: 0 # replica
    life_loss_terminal: false # replica
network:
  init: small_normal # replica
agent:
  gamma: 0.95 # replica
  loss: squared
schedule:
  total_steps: 10_000_000 # the paper's "frames", read as steps
  warmup_steps: ${fit:100,0.1} # replica
  steps_per_update: 1
eval:
  protocol: dqn2013
