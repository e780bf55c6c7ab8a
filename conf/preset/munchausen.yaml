# @package _global_
# Source: Vieillard et al. 2020 (M-DQN), and its code, which builds on Dopamine's DQN.
defaults:
  - nature

env:
  sticky: 0.25
  atari:
    noop_max: 0
    life_loss_terminal: false
network:
  padding: same
agent:
  munchausen: true
optimizer:
  name: adam
  square_decay: 0.999
  learning_rate: 5.0e-5
  eps: 3.125e-4
schedule:
  warmup_steps: ${fit:20_000,0.1}
  target_period_steps: ${fit:8_000,0.25}
  epsilon:
    end: 0.01
    steps: ${fit:250_000,0.2}
eval:
  protocol: auto
