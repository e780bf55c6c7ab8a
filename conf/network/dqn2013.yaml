# Source: Mnih et al. 2013.
convolutions: [[16, 8, 4], [32, 4, 2]] # filters, size, stride
impala: []
hidden: [256]
