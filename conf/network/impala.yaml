# Source: Espeholt et al. 2018, the large network.
convolutions: []
impala: [16, 32, 32] # channels
hidden: [256]
