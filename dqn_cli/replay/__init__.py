"""The replay memory: storage, and sampling from it."""
