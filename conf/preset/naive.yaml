# @package _global_
# The default, but with a network that takes a state and an action, and gives one value.
defaults:
  - fast

network:
  action_input: true
  dueling: false
