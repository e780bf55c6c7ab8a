# The root of `dqn train`. docs/commands.md explains every key, and `dry_run=true` shows where each
# value comes from. A key that no file sets has the default of the part that owns it.
#
# A step is one action in one environment, which is 4 frames on Atari.
# ${fit:N,SHARE} is N, or that share of schedule.total_steps if the run is too short for N.
# A section under `when:` beats the values outside one. It applies to a kind of environment (atari,
# pixels or vector), to the environment of that name, where a key has that value, or `always`.
defaults:
  - _self_
  - optional agent: null # these five beat the preset, if a user chooses one
  - network: null
  - optimizer: null
  - replay: null
  - exploration: null
  - env: null # what the task is, and how long to train
  - preset: null # how to learn; the default follows the environment's spaces

seed: 0
precision: auto
optimizer:
  anneal_steps: ${schedule.total_steps}
replay:
  importance_steps: ${schedule.total_steps}
checkpoint:
  every_steps: ${fit:250_000,0.1}
log:
  every_steps: ${fit:2_000,0.02}

when:
  vector: &ends_with_its_score
    eval: {finalists: 1}
  pixels: *ends_with_its_score
  eval.every_steps=0:
    eval: {finalists: 0}
