convolutions: []
hidden: [256, 256]
dueling: false
contrast_gain: null
init: uniform
