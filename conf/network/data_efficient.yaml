# Source: van Hasselt et al. 2019.
torso: convolutional
convolutions: [[32, 5, 5], [64, 5, 5]] # filters, size, stride
hidden: [256]
