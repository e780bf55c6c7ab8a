# @package _global_
# Dyna-Q (Sutton 1990): Q-learning, and updates imagined from a model made by counting.
defaults:
  - tabular

agent:
  table:
    imagined_updates: 50
