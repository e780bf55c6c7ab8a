"""Networks, from parts: a torso, hidden layers and a kind of value output."""
