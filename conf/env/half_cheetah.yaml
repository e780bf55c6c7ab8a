# @package _global_
# Needs the mujoco extra.
env:
  id: HalfCheetah-v5
schedule:
  total_steps: 1_000_000
eval:
  every_steps: 50_000
