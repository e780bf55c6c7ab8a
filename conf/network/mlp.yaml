torso: flatten
hidden: [256, 256]
