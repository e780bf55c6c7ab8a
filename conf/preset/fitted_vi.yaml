# @package _global_
# Fitted value iteration on a model of the dynamics that is learnt from experience.
agent:
  learner: fitted
  model:
    anchors: 256
    width: 0.05
    noise: false
    backups: 200
network:
  features: radial
  feature_size: 24
