# @package _global_
env:
  id: CliffWalking-v1
schedule:
  total_steps: 50_000
eval:
  every_steps: ${fit:50_000,1} # Once, since a lost walker goes on for 10,000 steps.
