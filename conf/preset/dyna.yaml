# @package _global_
# Dyna-Q (Sutton 1990): Q-learning, and updates imagined from a model made by counting.
defaults:
  - tabular

env:
  num_envs: 4
agent:
  table:
    imagined_updates: 50

when:
  always:
    schedule: {total_steps: 20_000}
  cliff_walking:
    schedule: {total_steps: 4_000}
  frozen_lake: # The ice is slippery, so each action needs many trials, and imagined steps are noisy.
    agent:
      table: {visit_decay: 0.8}
    optimizer: {final_rate_share: 0.02}
    schedule:
      total_steps: 60_000
      epsilon:
        steps: ${fit:2_000,0.2}
