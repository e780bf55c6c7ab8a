# Source: Mnih et al. 2015.
total_steps: 50_000_000
warmup_steps: ${fit:50_000,0.1}
steps_per_update: 4
steps_per_round: 1 # learn after every step of the environments
target_period_steps: ${fit:10_000,0.25}
max_minutes: null
epsilon:
  start: 1.0
  end: 0.1
  steps: ${fit:1_000_000,0.2}
  hold_steps: 1
