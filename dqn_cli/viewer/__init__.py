"""Games on a screen: an agent to watch, or a keyboard to play with."""
