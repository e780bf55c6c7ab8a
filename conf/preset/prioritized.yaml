# @package _global_
# Source: Schaul et al. 2016, the proportional variant, with details from DeepMind's dqn_zoo.
defaults:
  - double

agent:
  clip_weighted_error: true
replay:
  prioritized: true
optimizer:
  learning_rate: 6.25e-5
  eps: 6.103515625e-7 # a sixteenth of DQN's, as the rate is a quarter
