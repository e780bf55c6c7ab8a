"""From an observation to features: a class and a config for each torso."""
