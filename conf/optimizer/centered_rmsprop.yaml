# Source: Mnih et al. 2015, as DeepMind's dqn_zoo implements it.
name: centered_rmsprop
learning_rate: 2.5e-4
eps: 9.765625e-6 # inside the square root; the paper's 0.01 over 32^2, as the loss is a mean
square_decay: 0.95
