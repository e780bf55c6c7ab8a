# @package _global_
# The paper's slow actor and targets need far more than 20,000 steps.
network:
  action_layer: 0 # With a late action, a brisk actor often sticks at a bound.
agent:
  target_tau: 0.02
  actor:
    rate_share: 0.5
schedule:
  warmup_steps: ${fit:4_000,0.2}
