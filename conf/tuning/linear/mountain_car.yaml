# @package _global_
# Zero is better than any return here, so the untried looks best and no dice are needed.
agent:
  gamma: 1.0
schedule:
  total_steps: 200_000
  epsilon:
    start: 0.0
    end: 0.0
