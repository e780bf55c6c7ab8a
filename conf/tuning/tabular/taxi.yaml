# @package _global_
# The taxi is deterministic, so each update can simply replace the old value.
agent:
  table:
    visit_decay: 0.0
