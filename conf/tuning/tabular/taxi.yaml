# @package _global_
agent:
  table:
    initial_value: 20.0 # The largest reward, so that whatever is untried looks best.
    visit_decay: 0.0 # The taxi is deterministic, so each update can replace the old value.
schedule:
  epsilon:
    end: 0.0
