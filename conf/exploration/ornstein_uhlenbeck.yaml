# @package _global_
# For continuous actions: noise that drifts. Source: Lillicrap et al. 2016.
exploration:
  name: ornstein_uhlenbeck
schedule:
  action_noise:
    scale: 0.2
    reversion: 0.15
