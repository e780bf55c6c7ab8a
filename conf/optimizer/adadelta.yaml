# Zeiler 2012, with the rate and decay of Hausknecht and Stone 2015.
name: adadelta
learning_rate: 0.1
eps: 1.0e-8
square_decay: 0.95
