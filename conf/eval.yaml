# The root of `dqn eval`. The checkpoint says which environment and network to build.
protocol: null # the run's own
episodes: null # this and the next two: the protocol's own
epsilon: null
max_steps: null
seed: 0
trust: false
format: text
q_table: false
