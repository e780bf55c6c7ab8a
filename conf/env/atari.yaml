# @package _global_
# Any ALE game: `env=breakout` means `env=atari env.id=breakout`. The preset gives the length.
