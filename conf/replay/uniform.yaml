prioritized: false
consecutive: false
