"""Gymnasium and ALE behind one batched timestep."""
