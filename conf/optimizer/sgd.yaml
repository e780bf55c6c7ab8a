# Plain gradient descent, which uses neither of the last two.
name: sgd
learning_rate: 0.1
eps: 1.0e-8
square_decay: 0.0
