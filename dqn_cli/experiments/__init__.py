"""From overrides to a checked config: the only layer that knows Hydra."""
