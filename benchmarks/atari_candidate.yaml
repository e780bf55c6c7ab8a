# A cheaper recipe for Atari. It is not the default, since it learns less from each step in some games.
#
#     dqn train env=breakout config=benchmarks/atari_candidate.yaml
env:
  num_envs: 16
agent:
  n_step: 5
  shift_pixels: 2
  average_steps: ${fit:50_000,0.04}
network:
  convolutions: [[16, 4, 4], [32, 3, 3], [32, 3, 1]] # The first two read each input once.
  hidden: [128]
  rms_norm: true
  motion_gain: 8.0
optimizer:
  learning_rate: 1.0e-3
  anneal_steps: ${schedule.total_steps}
  decoupled_decay: 0.1
replay:
  capacity: ${fit:300_000,1}
  batch_size: 64
  prioritized: true
  importance_end: 0.4
schedule:
  total_steps: 3_000_000
  warmup_steps: ${fit:4_000,0.1}
  steps_per_update: 16
  steps_per_round: ${fit:64,0.005} # With shorter rounds, the overlap leaves a core idle.
  overlap: true
  target_period_steps: ${fit:500,0.25}
  epsilon:
    steps: ${fit:14_000,0.1}
