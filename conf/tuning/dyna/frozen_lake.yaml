# @package _global_
# The ice is slippery, so each action needs many trials, and imagined steps are noisy.
agent:
  table:
    imagined_updates: 20
optimizer:
  final_rate_share: 0.02
schedule:
  total_steps: 60_000
