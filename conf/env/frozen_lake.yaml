# @package _global_
env:
  id: FrozenLake-v1
schedule:
  total_steps: 200_000
  epsilon:
    end: 0.3 # The best actions win narrowly, so the others need many trials too.
eval:
  every_steps: ${fit:20_000,0.25}
