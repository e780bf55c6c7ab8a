# @package _global_
# Pong is learnt sooner than most games, so the run, its schedules and its replay are shorter.
agent:
  average_steps: ${fit:24_000,0.04}
optimizer:
  anneal_steps: ${fit:600_000,1}
replay:
  capacity: ${fit:150_000,1}
schedule:
  total_steps: 800_000
  epsilon:
    steps: ${fit:30_000,0.05}
