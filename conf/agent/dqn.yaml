gamma: 0.99 # per step
n_step: 1
double: false
loss: huber
clip_rewards: true
