# @package _global_
# What a preset that was written for Atari changes elsewhere. It keeps its algorithm's parts.
when:
  pixels:
    env: {num_envs: 8}
    agent: {clip_rewards: false}
    network:
      standardize: true # any vector that comes with the image
      standardize_image: true
      units: normalized
      v_min: -100.0 # In those units, so the support follows the returns.
      v_max: 100.0
    replay:
      capacity: ${fit:50_000,1}
    schedule:
      warmup_steps: ${fit:5_000,0.1}
      epsilon:
        steps: ${fit:100_000,0.2}
    when: &wide_huber
      network.distribution=none:
        agent:
          huber_delta: 100.0 # Clipping a rare, large error would learn a median, and not a mean.

  vector:
    env: {num_envs: 8}
    agent: {clip_rewards: false}
    network:
      torso: flatten
      hidden: [256, 256]
      init: uniform
      standardize: true
      units: normalized
      v_min: -100.0
      v_max: 100.0
    optimizer: {learning_rate: 1.0e-3}
    replay:
      capacity: ${fit:100_000,1}
      batch_size: 64
    schedule:
      warmup_steps: ${fit:1_000,0.1}
      steps_per_update: 2
      target_period_steps: ${fit:200,0.25}
      epsilon:
        end: 0.05
        steps: ${fit:20_000,0.2}
    when: *wide_huber

  grid:
    network: {torso: grid}
