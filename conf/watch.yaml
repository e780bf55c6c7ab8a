# The root of `dqn watch`. The checkpoint says which environment and network to build.
protocol: null # the run's own
episodes: 1
epsilon: null # the protocol's own
max_steps: null # the protocol's own, and at most 2,000 in a video
seed: 0
trust: false
stages: 1 # checkpoints of the run, side by side
speed: 1.0
fps: 30 # the most pictures a second; steps between two are played but not drawn
