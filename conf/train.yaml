# The root of `dqn train`. docs/commands.md explains every key.
# A step is one action in one environment, which is 4 frames on Atari.
# ${fit:N,SHARE} is N, or that share of schedule.total_steps if the run is too short for N.
defaults: # Later wins, and the command line wins over all.
  - _self_
  - agent: dqn
  - network: nature
  - optimizer: adam
  - replay: uniform
  - schedule: default
  - preset: fast # the algorithm, with its values for Atari
  - kind: ??? # sizes that suit the kind of observation
  - env: ??? # one environment's id and sizes
  - optional tuning: [] # PRESET/all, then PRESET/ENV

seed: 0
precision: auto
format: text
dry_run: false

env:
  id: ???
  num_envs: 16
  kwargs: {}
  sticky: 0.0
  atari:
    frame_skip: 4
    max_pool: true
    crop: false
    noop_max: 30 # frames
    max_frames: 108_000 # 30 minutes of play
    life_loss_terminal: true

network:
  dueling: false
  contrast_gain: null
  init: uniform

optimizer:
  final_rate_share: 1.0 # a constant rate
  anneal_steps: ${schedule.total_steps}
  max_grad_norm: null

checkpoint:
  every_steps: ${fit:1_000_000,0.1}

eval:
  every_steps: 0
  episodes: 10
  protocol: auto

log:
  every_steps: ${fit:2_000,0.02}
