# @package _global_
# Source: Fujimoto et al. 2018, with the sizes and the warm-up of CleanRL's reproduction.
defaults:
  - override /network: mlp

exploration: gaussian
env:
  num_envs: 4
agent:
  learner: actor_critic
  loss: squared
  clip_rewards: false
  target_tau: 0.005
  actor:
    twin_critics: true
    delay: 2
    smoothing: 0.2
    smoothing_clip: 0.5
    rate_share: 1.0
optimizer:
  learning_rate: 3.0e-4
replay:
  batch_size: 256
schedule:
  warmup_steps: ${fit:25_000,0.1}
  steps_per_update: 1
  target_period_steps: 2 # as often as the actor learns
