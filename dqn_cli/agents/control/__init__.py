"""Agents that control a fitted model of the dynamics."""
