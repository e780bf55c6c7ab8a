# @package _global_
# Source: Dabney et al. 2018 (IQN), with details from DeepMind's dqn_zoo.
defaults:
  - qr

network:
  distribution: implicit
  atoms: 64 # fractions sampled for acting, for the loss and for the target alike
optimizer:
  max_grad_norm: null
schedule:
  warmup_steps: ${fit:20_000,0.1}

when:
  vector:
    network: {atoms: 8}
