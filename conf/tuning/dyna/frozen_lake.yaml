# @package _global_
# The ice is slippery, so each action needs many trials, and noisy imagined steps must be small.
agent:
  table:
    visit_decay: 0.8
optimizer:
  final_rate_share: 0.02
schedule:
  total_steps: 60_000
  epsilon:
    steps: ${fit:2_000,0.2}
