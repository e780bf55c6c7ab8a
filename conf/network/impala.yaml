# Source: Espeholt et al. 2018, the large network.
torso: impala
impala: [16, 32, 32] # channels
hidden: [256]
