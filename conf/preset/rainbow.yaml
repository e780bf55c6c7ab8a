# @package _global_
# Source: Hessel et al. 2018, with details from DeepMind's dqn_zoo.
defaults:
  - c51

network:
  noisy: true
  dueling: true
  two_streams: true
  noise_scale: 0.1
agent:
  n_step: 3
  double: true
optimizer:
  learning_rate: 6.25e-5
  eps: 1.5625e-4
replay:
  prioritized: true
  priority_exponent: 0.5
schedule:
  warmup_steps: ${fit:20_000,0.1}
  target_period_steps: ${fit:8_000,0.25}
  epsilon: # only for the paper's ablation, network.noisy=false
    steps: ${fit:62_500,0.2}

when:
  network.noisy=true: # The noise explores instead.
    schedule:
      epsilon: {start: 0.0, end: 0.0}
