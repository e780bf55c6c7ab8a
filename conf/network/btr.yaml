# Source: Clark et al. 2025: the Impala network at twice the width.
torso: impala
impala: [32, 64, 64] # channels
hidden: [512]
