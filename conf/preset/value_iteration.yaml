# @package _global_
# Count what each action does, and plan on those counts, with a bonus for rare ones.
agent:
  learner: planner
  table:
    bonus: 0.02
