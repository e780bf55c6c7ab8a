# @package _global_
# The paper's slow actor and targets need far more than 20,000 steps.
agent:
  target_tau: 0.01
  actor:
    rate_share: 1.0
