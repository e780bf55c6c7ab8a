"""PQN: Q-learning from fresh rollouts."""
