# Source: Hausknecht and Stone 2015: DQN's convolutions, with network.lstm for its dense layer.
torso: convolutional
convolutions: [[32, 8, 4], [64, 4, 2], [64, 3, 1]] # filters, size, stride
hidden: []
