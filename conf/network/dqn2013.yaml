# Source: Mnih et al. 2013.
torso: convolutional
convolutions: [[16, 8, 4], [32, 4, 2]] # filters, size, stride
hidden: [256]
