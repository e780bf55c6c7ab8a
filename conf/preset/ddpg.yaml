# @package _global_
# Source: Lillicrap et al. 2016, without its batch normalisation.
defaults:
  - td3

network:
  hidden: [400, 300]
  action_layer: 1
agent:
  target_tau: 0.001
  actor:
    twin_critics: false
    delay: 1
    smoothing: 0.0
    rate_share: 0.1
optimizer:
  learning_rate: 1.0e-3
  weight_decay: 0.005 # the paper's 0.01, halved as our squared loss is
replay:
  batch_size: 64
schedule:
  warmup_steps: ${fit:1_000,0.1}
  target_period_steps: 1
  action_noise: {scale: 0.2, reversion: 0.15}
exploration:
  name: ornstein_uhlenbeck

when:
  pixels:
    network: {hidden: [400, 300]}
  pendulum: # The paper's slow actor needs far more than 20,000 steps.
    agent:
      gamma: 0.98
      target_tau: 0.02
      actor: {rate_share: 0.5}
    optimizer: {final_rate_share: 0.1}
    replay: {batch_size: 128}
    network:
      hidden: [128, 128]
      standardize: false
      action_layer: 0 # With a late action, a brisk actor often sticks at a bound.
    schedule:
      warmup_steps: ${fit:4_000,0.2}
