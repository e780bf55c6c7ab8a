# @package _global_
# Q-learning on a table (Watkins 1989). tuning/tabular/ has its sizes.
defaults:
  - override /optimizer: sgd

agent:
  learner: table
  table:
    initial_value: 0.0
    visit_decay: 0.6
