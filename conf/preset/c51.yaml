# @package _global_
# Source: Bellemare et al. 2017, with details from DeepMind's dqn_zoo.
defaults:
  - nature

network:
  distribution: categorical
  atoms: 51
optimizer:
  name: adam
  square_decay: 0.999
  learning_rate: 2.5e-4
  eps: 3.125e-4 # 0.01 over the batch size
  max_grad_norm: 10.0
schedule:
  epsilon:
    end: 0.01
eval:
  protocol: auto
