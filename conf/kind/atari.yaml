# @package _global_
# The presets are written for Atari, so nothing changes.
