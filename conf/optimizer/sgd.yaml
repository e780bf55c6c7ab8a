# Plain gradient descent.
name: sgd
learning_rate: 0.1
