# @package _global_
# Pong is learnt sooner than most games, so the run and its replay are smaller.
replay:
  capacity: ${fit:150_000,1}
schedule:
  total_steps: 600_000
