# @package _global_
# Source: Mnih et al. 2015, with details from DeepMind's dqn_zoo.
# train.yaml and the base files of agent/ and schedule/ hold this paper's values.
# docs/algorithms.md lists the departures.
defaults:
  - override /network: nature
  - override /optimizer: centered_rmsprop

eval:
  protocol: noop_5min
