# Schaul et al. 2016, the proportional variant.
prioritized: true
consecutive: false
