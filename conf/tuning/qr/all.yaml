# @package _global_
# A larger one would turn the quantiles into expectiles, so no environment may change it.
agent:
  huber_delta: 1.0
