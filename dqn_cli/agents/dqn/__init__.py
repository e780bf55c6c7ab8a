"""Q-learning from a replay (Mnih et al., 2013 and 2015), and the parts that combine with it."""
