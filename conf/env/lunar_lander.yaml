# @package _global_
# Needs the box2d extra.
env:
  id: LunarLander-v3
schedule:
  total_steps: 200_000
eval:
  every_steps: 20_000
