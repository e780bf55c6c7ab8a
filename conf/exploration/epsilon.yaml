# @package _global_
# ε-greedy, on the schedule that the preset and the environment give.
