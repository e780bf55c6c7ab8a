capacity: ${fit:1_000_000,1} # steps, over all environments
batch_size: 32
