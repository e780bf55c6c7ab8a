"""Ways to explore, for discrete and for continuous actions."""
