# @package _global_
# Source: Mnih et al. 2013. The lasers blink, and every fourth frame would miss them.
env:
  atari:
    frame_skip: 3
