"""Fit a linear model and find its optimal controller, on the host and in float64."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

NEGLIGIBLE = 1e-6  # Observations are float32, so an effect below this share is rounding error.


class Model(NamedTuple):
    """s' = a s + b action + c."""

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray

    def predict(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return states @ self.a.T + actions @ self.b.T + self.c


def fit_model(states: np.ndarray, actions: np.ndarray, next_states: np.ndarray) -> Model:
    """An action's effect that cannot be told from zero is zero, or control would rest on noise."""
    inputs, size = np.column_stack([states, actions, np.ones(len(states))]), states.shape[1]
    inverse = np.linalg.pinv(inputs)
    fitted = inverse @ next_states
    residual = (next_states - inputs @ fitted).std(axis=0)
    residual = np.maximum(residual, NEGLIGIBLE * np.abs(next_states).max(axis=0, initial=0))
    standard_errors = np.outer(np.linalg.norm(inverse, axis=1), residual)
    fitted = np.where(np.abs(fitted) > 4 * standard_errors, fitted, 0)
    return Model(fitted[:size].T, fitted[size:-1].T, fitted[-1])


def controller(
    model: Model, goal: np.ndarray, state_cost: np.ndarray, action_cost: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the gain and offset of action = offset - gain s, or None if none is stabilising.

    They minimise the sum of (s - goal)' state_cost (s - goal) + action' action_cost action.
    """
    a, b, c = model
    try:
        cost_to_go = scipy.linalg.solve_discrete_are(a, b, state_cost, action_cost)
        gain_factor = np.linalg.solve(action_cost + b.T @ cost_to_go @ b, b.T)
    except ValueError:  # LinAlgError is one.
        return None
    gain = gain_factor @ cost_to_go @ a
    closed_loop = a - b @ gain
    if not np.abs(np.linalg.eigvals(closed_loop)).max() < 1:
        return None
    # Left alone, the system drifts away from the goal by this much in each step.
    drift = a @ goal + c - goal
    linear_term = np.linalg.solve(np.eye(len(a)) - closed_loop.T, cost_to_go @ drift)
    return gain, gain @ goal - gain_factor @ linear_term
