"""Q-networks, and the matrix products that make them fast on a CPU."""
