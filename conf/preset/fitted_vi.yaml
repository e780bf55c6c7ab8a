# @package _global_
# Fitted value iteration on a model of the dynamics that is learnt from experience.
env:
  num_envs: 8
agent:
  name: fitted_vi
  gamma: 0.99 # per step
  model:
    anchors: 256
    width: 0.05
    backups: 200
network:
  features: radial
  feature_size: 24
replay:
  capacity: ${fit:40_000,1}
  batch_size: 4096 # the states at which V is fitted
schedule:
  warmup_steps: ${fit:10_000,0.25}
  steps_per_update: ${fit:5_000,0.125} # An update refits the model and the values.
  epsilon:
    start: 0.3
    end: 0.3
    steps: ${fit:20_000,0.2}

when:
  always:
    schedule: {total_steps: 40_000}
    eval: {every_steps: 10_000}
  acrobot:
    agent:
      model: {width: 0.3}
    network: {feature_size: 3}
  cartpole:
    agent:
      gamma: 0.995
      model: {width: 0.3}
    network: {feature_size: 5}
    schedule:
      epsilon:
        steps: ${fit:8_000,0.2}
  lunar_lander:
    agent:
      model: {width: 0.3}
    network: {feature_size: 2}
    schedule:
      epsilon:
        steps: ${fit:50_000,0.2}
  mountain_car:
    schedule:
      epsilon:
        steps: ${fit:50_000,0.34}
        hold_steps: 20 # Pushes that change at every step cancel out, and never reach the goal.
