"""Every trick that exists to please XLA on a CPU. The rest of the networks is plain Flax."""
