# Kingma and Ba 2015.
name: adam
learning_rate: 1.0e-4
eps: 1.0e-8
square_decay: 0.999
