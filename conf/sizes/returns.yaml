# @package _global_
# How large returns are outside Atari, for the parts that must know.
when:
  pixels: # Rewards up to 1 in size, at a gamma of 0.99.
    network: {v_min: -100.0, v_max: 100.0}
  vector:
    network: {v_min: -100.0, v_max: 100.0}
  acrobot:
    network: {v_min: -100.0, v_max: 0.0}
  cartpole:
    network: {v_min: 0.0, v_max: 200.0}
    when:
      network.distribution=none:
        agent:
          huber_delta: 100.0 # A fall is an error of this size, and rare, so it must not be clipped.
  lunar_lander:
    network: {v_min: -200.0, v_max: 200.0}
  mountain_car:
    network: {v_min: -100.0, v_max: 0.0}
  pendulum:
    network: {v_min: -800.0, v_max: 0.0}
