# @package _global_
# Source: Fujimoto et al. 2018, with the sizes and the warm-up of CleanRL's reproduction.
env:
  num_envs: 4
agent:
  name: td3
  gamma: 0.99 # per step
  loss: squared
  target_tau: 0.005
  actor:
    twin_critics: true
    delay: 2
    smoothing: 0.2
network:
  hidden: [256, 256]
  standardize: true # Not in the paper. It makes an unknown task's units harmless.
  units: normalized # Nor is this, which does the same for its rewards.
  reward_size: 3.0
optimizer:
  name: adam
  learning_rate: 3.0e-4
replay:
  capacity: ${fit:1_000_000,1}
  batch_size: 256
schedule:
  total_steps: 100_000 # unless the environment's file has another length
  warmup_steps: ${fit:25_000,0.1}
  steps_per_update: 1
  target_period_steps: 2 # as often as the actor learns
  action_noise: {scale: 0.1} # Gaussian

when:
  vector:
    eval: &ends_at_its_best
      finalists: 6
      finalist_steps: ${fit:1_000_000,0.1}
  pixels:
    eval: *ends_at_its_best
    network:
      torso: convolutional
      convolutions: [[16, 8, 4], [32, 4, 2]] # filters, size, stride
      hidden: [256]
      standardize_image: true
    replay:
      capacity: ${fit:50_000,1}
      batch_size: 64
    schedule: {total_steps: 100_000}
  ant: &as_in_the_paper
    network: {standardize: false, units: raw}
  half_cheetah: *as_in_the_paper
  hopper: *as_in_the_paper
  inverted_pendulum: *as_in_the_paper
  walker: *as_in_the_paper
  eval.every_steps=0:
    eval: {finalists: 0}
