# @package _global_
# The ice is slippery, so each action needs many trials.
agent:
  table:
    bonus: 0.4
schedule:
  total_steps: 60_000
