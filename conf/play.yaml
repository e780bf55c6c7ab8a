# The root of `dqn play`. The environment's settings are composed as for `dqn train`.
episodes: null # until the window closes
seed: null # a new one each time, so that two sittings do not start alike
speed: 1.0
player: person # or scripted, where a program presses the keys
