# @package _global_
# Images from a Gymnasium environment. The preset's network stays, and the run is smaller.
env:
  num_envs: 8
  sticky: 0.0
  atari: null
network:
  standardize: true # any vector that comes with the image
  standardize_image: true
  v_min: -100.0 # rewards up to 1 in size, at a gamma of 0.99
  v_max: 100.0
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
