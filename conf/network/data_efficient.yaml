# Source: van Hasselt et al. 2019.
convolutions: [[32, 5, 5], [64, 5, 5]] # filters, size, stride
impala: []
hidden: [256]
