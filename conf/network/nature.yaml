# Source: Mnih et al. 2015.
torso: convolutional
convolutions: [[32, 8, 4], [64, 4, 2], [64, 3, 1]] # filters, size, stride
hidden: [512]
