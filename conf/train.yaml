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
  - optional tuning: [] # PRESET/all, then PRESET/KIND, then PRESET/ENV

seed: 0
precision: auto
exploration: epsilon # A file in exploration/, which is applied after all of those above.

env:
  id: ???
  num_envs: 16
  kwargs: {}
  wrappers: []
  action_mask: true
  workers: 0
  sticky: 0.0
  flicker: 0.0
  atari:
    frame_skip: 4
    frame_stack: 4
    max_pool: true
    crop: false
    noop_max: 30 # frames
    max_frames: 108_000 # 30 minutes of play
    life_loss_terminal: true

network:
  dueling: false
  contrast_gain: null
  init: uniform
  noisy: false
  noise_scale: 0.5
  distribution: none
  atoms: 51
  v_min: -10.0
  v_max: 10.0

replay:
  capacity: ${fit:1_000_000,1} # steps, over all environments
  batch_size: 32
  placement: auto # on the device if it fits, and otherwise on the host
  priority_exponent: 0.6 # this and the next three: Schaul et al. 2016
  importance_start: 0.4
  importance_end: 1.0
  importance_steps: ${schedule.total_steps}
  sequence_steps: 20
  burn_in_steps: 10

optimizer:
  final_rate_share: 1.0 # a constant rate
  anneal_steps: ${schedule.total_steps}
  max_grad_norm: null

checkpoint:
  every_steps: ${fit:250_000,0.1}
  keep: 50

eval:
  every_steps: 0
  episodes: null # 10 while training, and the protocol's own in dqn eval
  protocol: auto

log:
  every_steps: ${fit:2_000,0.02}
