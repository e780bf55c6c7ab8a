convolutions: []
hidden: [256, 256]
