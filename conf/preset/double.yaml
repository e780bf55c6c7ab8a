# @package _global_
# Source: van Hasselt et al. 2016, the tuned version, with details from DeepMind's dqn_zoo.
defaults:
  - nature

network:
  shared_bias: true
agent:
  double: true
schedule:
  target_period_steps: ${fit:30_000,0.25}
  epsilon:
    end: 0.01
eval:
  protocol: auto
