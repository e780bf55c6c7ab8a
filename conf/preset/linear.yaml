# @package _global_
# Q-learning with a weighted sum of fixed features, one step at a time.
env:
  num_envs: 8
agent:
  name: dqn
  gamma: 0.99 # per step
  loss: squared
network:
  torso: features
  features: tiles
  hidden: []
  init: zeros
  units: normalized
  v_min: -100.0 # for any distribution that is chosen
  v_max: 100.0
optimizer:
  name: sgd
  learning_rate: 0.5 # The features have a length near 1, so this is like a table's step size.
  final_rate_share: 0.02
replay:
  consecutive: true
  capacity: ${fit:4_096,1}
  batch_size: 1
schedule:
  total_steps: 100_000 # unless the environment's file has another length
  warmup_steps: 0
  steps_per_update: 1
  epsilon:
    end: 0.05
    steps: ${fit:20_000,0.2}

when:
  acrobot:
    network: {features: fourier, feature_size: 3}
  cartpole:
    agent: {gamma: 0.995}
    network: {features: fourier, feature_size: 4}
    schedule:
      total_steps: 50_000
      epsilon:
        end: 0.2
        steps: ${fit:8_000,0.2}
  lunar_lander:
    network: {features: fourier, feature_size: 2}
    schedule:
      epsilon:
        steps: ${fit:50_000,0.2}
  pendulum: # with env.discretize
    agent: {gamma: 0.98}
  mountain_car: # Zero is better than any return here, so whatever is untried looks best.
    agent: {gamma: 1.0}
    schedule:
      total_steps: 200_000
      epsilon:
        start: 0.0
        end: 0.0
        steps: ${fit:50_000,0.34}
        hold_steps: 20
