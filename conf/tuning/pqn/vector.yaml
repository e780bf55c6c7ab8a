# @package _global_
# The rollouts, the batches and lambda are purejaxql's for CartPole. The rest is ours: it scales
# rewards by 0.1, its rate falls from 1e-4 to 0, and its epsilon ends at 0.2.
env:
  num_envs: 32
agent:
  trace_decay: 0.95
optimizer:
  learning_rate: 1.0e-3
  final_rate_share: 0.02
replay:
  batch_size: 128 # with the next two: 4 epochs of 16 minibatches
schedule:
  total_steps: 500_000
  steps_per_update: 32
  steps_per_round: ${fit:2_048,0.02}
  epsilon:
    steps: ${fit:100_000,0.2}
