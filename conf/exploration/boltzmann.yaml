# @package _global_
# Draw actions from softmax(Q / temperature). The temperature is in units of reward.
exploration:
  name: boltzmann
network:
  noisy: false
schedule:
  epsilon:
    start: 0.0
    end: 0.0
  temperature:
    start: 1.0
    end: 0.02
    steps: ${oc.select:schedule.epsilon.steps,0}
