# Source: spragunr/deep_q_rl (run_nips.py), a replica of Mnih et al. 2013.
name: rmsprop
learning_rate: 2.0e-4
final_rate_share: 1.0 # a constant rate
anneal_steps: ${schedule.total_steps}
eps: 1.0e-6 # inside the square root
square_decay: 0.99
max_grad_norm: null
