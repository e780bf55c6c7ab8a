# @package _global_
# Each batch is the newest steps of one environment, in the order in which they happened.
replay:
  prioritized: false
  consecutive: true
schedule:
  steps_per_round: 1
