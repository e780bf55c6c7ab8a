# @package _global_
# For continuous actions: fresh noise at each step.
exploration:
  name: gaussian
schedule:
  action_noise:
    scale: 0.1
