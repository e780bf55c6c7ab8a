# Liu et al. 2020.
name: radam
learning_rate: 2.5e-4
eps: 1.0e-8
square_decay: 0.999
