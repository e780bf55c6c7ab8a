# @package _global_
# The agent starts from the demonstrator's way of playing, so random play would only waste steps.
schedule:
  warmup_steps: 0
  epsilon:
    start: 0.01
    end: 0.01
