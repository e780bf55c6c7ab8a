"""DDPG and TD3, for continuous actions."""
