gamma: 0.99 # per step
n_step: 1
n_step_anneal_steps: 0 # n stays as it is
double: false
loss: huber
clip_rewards: true
huber_delta: 1.0
target_tau: 1.0 # a plain copy
munchausen: false
munchausen_alpha: 0.9 # this and the next: Vieillard et al. 2020
munchausen_tau: 0.03
munchausen_online: false
average_steps: 0 # checkpoints hold the weights as they are
