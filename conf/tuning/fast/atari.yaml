# @package _global_
# docs/performance.md has the recipe's scores.
network:
  convolutions: [[32, 8, 4], [32, 4, 2], [32, 3, 1]]
  hidden: [512]
agent:
  munchausen: true
  munchausen_online: ${agent.munchausen}
  n_step_anneal_steps: 1_000_000 # A shorter run keeps the long returns, which learn sooner.
  average_steps: ${fit:50_000,0.04}
optimizer:
  learning_rate: 2.0e-4
  eps: 1.0e-8
schedule:
  total_steps: 3_000_000
