# @package _global_
env:
  num_envs: 4
replay:
  capacity: ${fit:4_096,1}
schedule:
  total_steps: 20_000
  warmup_steps: 0
  steps_per_update: ${fit:200,0.1} # An update is a whole plan.
  target_period_steps: 0
  epsilon: # Optimism does the exploring.
    start: 0.0
    end: 0.0
