# @package _global_
# Deep Q-learning from demonstrations. Source: Hester et al. 2018, on our `fast` recipe.
# docs/demonstrations.md lists the departures.
defaults:
  - fast
  - override /replay: prioritized

agent:
  double: true
  n_step: 10
  demo_margin: 0.8
  demo_margin_weight: 1.0
optimizer:
  weight_decay: 1.0e-5
replay:
  priority_exponent: 0.4
  importance_start: 0.6
  demo_share: 0.5
schedule:
  pretrain_updates: ${fit:30_000,0.05}
