# @package _global_
# Images from a Gymnasium environment. The preset's network stays, and the run is smaller.
env:
  num_envs: 8
  atari: null
agent:
  clip_rewards: false
replay:
  capacity: ${fit:50_000,1}
schedule:
  total_steps: 500_000
  warmup_steps: ${fit:5_000,0.1}
  epsilon:
    steps: ${fit:100_000,0.2}
eval:
  protocol: auto
