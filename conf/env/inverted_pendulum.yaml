# @package _global_
# Needs the mujoco extra.
env:
  id: InvertedPendulum-v5
schedule:
  total_steps: 50_000
eval:
  every_steps: 5_000
