# @package _global_
# For continuous actions: fresh noise at each step.
schedule:
  action_noise:
    scale: 0.1
    reversion: 1.0
