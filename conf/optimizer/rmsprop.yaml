# Source: spragunr/deep_q_rl (run_nips.py), a replica of Mnih et al. 2013.
name: rmsprop
learning_rate: 2.0e-4
eps: 1.0e-6 # inside the square root
square_decay: 0.99
