"""Learning rules and exploration, as pure functions over explicit state."""
