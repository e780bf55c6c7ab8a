"""A file per command: the only layer that knows argv and the terminal."""
