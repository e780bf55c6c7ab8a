convolutions: []
impala: []
hidden: [256, 256]
