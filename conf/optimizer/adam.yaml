# Kingma and Ba 2015.
name: adam
learning_rate: 1.0e-4
final_rate_share: 1.0 # a constant rate
anneal_steps: ${schedule.total_steps}
eps: 1.0e-8
square_decay: 0.999
max_grad_norm: null
