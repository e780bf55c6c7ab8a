# @package _global_
# A linear-quadratic regulator for dynamics that are fitted to experience.
env:
  num_envs: 1
agent:
  name: lqr
replay:
  capacity: ${fit:20_000,1}
schedule:
  warmup_steps: ${fit:500,0.1}
  steps_per_update: ${fit:250,0.05} # An update refits the model.
  action_noise: {scale: 0.1} # Gaussian

when:
  always: # A linear model needs few steps, whatever the environment.
    schedule: {total_steps: 5_000}
    eval: {every_steps: 1_000}
