convolutions: []
hidden: [256, 256]
dueling: false
init: uniform
