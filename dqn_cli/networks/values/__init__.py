"""Kinds of value output. Each owns its outputs, their mean and their loss."""
