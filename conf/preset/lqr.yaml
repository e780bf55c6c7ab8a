# @package _global_
# A linear-quadratic regulator for dynamics that are fitted to experience.
defaults:
  - override /network: mlp

exploration: gaussian
env:
  num_envs: 1
agent:
  learner: lqr
  lqr:
    goal: 0.0
    state_cost: 1.0
    action_cost: 1.0
replay:
  capacity: ${fit:20_000,1}
schedule:
  warmup_steps: ${fit:500,0.1}
  steps_per_update: ${fit:250,0.05} # An update refits the model.
  target_period_steps: 0
