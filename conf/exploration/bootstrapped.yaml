# @package _global_
# Osband et al. 2016 and 2018: one of several heads, each with a random prior, plays each episode.
exploration:
  name: epsilon
network:
  noisy: false
  heads: 10
  prior_scale: 3.0
agent:
  bootstrap_share: 0.5
schedule:
  epsilon:
    start: 0.0
    end: 0.0
