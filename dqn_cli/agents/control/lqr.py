"""The model-based baseline: fit linear dynamics to experience, control them optimally, refit."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from dqn_cli.agents.base import Agent, AgentState, Metrics, Move
from dqn_cli.agents.control.riccati import controller, fit_model
from dqn_cli.agents.exploration.action_noise import ActionNoise
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.networks.weights import Params
from dqn_cli.parts import Key, Part
from dqn_cli.replay.storage import Storage, init_storage, store
from dqn_cli.replay.windows import Transition, read_everything
from dqn_cli.settings import NonNegative, Number, Positive, PositiveCount

HELD_OUT_EVERY = 5


class QuadraticCost(Part):
    """Each is one number for all dimensions, or one for each."""

    prefix = "agent.lqr."

    goal: Number | tuple[Number, ...] = 0.0
    state_cost: NonNegative | tuple[NonNegative, ...] = 1.0
    action_cost: Positive | tuple[Positive, ...] = 1.0


class LQR(Agent):
    """Its learner is just its weights, in the environment's own units. An update is a refit."""

    continuous = True
    default_preset = "lqr"

    cost: QuadraticCost
    capacity: Annotated[PositiveCount, Key("replay.capacity")]
    exploration: ActionNoise

    @property
    def _sizes(self) -> tuple[int, int]:
        return self.run.spaces.blank.vector.size, self.run.spaces.actions.blank.size

    def check(self) -> None:
        if self.run.spaces.blank.image is not None:
            raise UsageError(
                "LQR models a vector, and this environment has images. Try preset=td3."
            )
        states, actions = self._sizes
        for key, size in {"goal": states, "state_cost": states, "action_cost": actions}.items():
            value = getattr(self.cost, key)
            if isinstance(value, tuple) and len(value) != size:
                raise UsageError(
                    f"agent.lqr.{key} has {len(value)} numbers, and this environment needs {size}. "
                    "Pass that many, or one number for all."
                )

    def init_weights(self, key: Array) -> Params:
        n, m = self._sizes
        shapes = {"a": (n, n), "b": (n, m), "c": (n,), "gain": (m, n), "offset": (m,)}
        shapes |= dict.fromkeys(("held_out_r2", "held_out_error", "stabilised", "fitted"), ())
        return {name: jnp.zeros(shape) for name, shape in shapes.items()}

    def init(self, weights: Params) -> AgentState:
        storage = init_storage(self.run.spaces, self.run.num_envs, self.capacity)
        return AgentState(weights, storage, self.exploration.init())

    def act(
        self, learner: Params, carry: Any, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Any, Array]:
        action = self.play(learner, timestep.observation, jnp.zeros(0)).action
        return self.exploration.act(action, carry, timestep, step, key)

    def observe(self, memory: Storage, action: Array, timestep: Timestep) -> Storage:
        return store(memory, action, timestep, frame_stack=1)

    def play(self, weights: Params, observation: Observation, state: Array) -> Move:
        bounds = self.run.spaces.actions
        action = weights["offset"][None] - observation.vector @ weights["gain"].T
        action = (action - bounds.middle[None]) / bounds.reach[None]
        return Move(jnp.clip(action, -1, 1), jnp.full((len(action), 1), jnp.nan), state)

    def learn(
        self, learner: Params, memory: Storage, step: Array, key: Array
    ) -> tuple[Params, Storage, Metrics]:
        shapes = jax.eval_shape(lambda: learner)
        learner = jax.pure_callback(self._refit, shapes, learner, read_everything(memory))
        metrics = {name: learner[name] for name in ("held_out_r2", "held_out_error", "stabilised")}
        return learner, memory, metrics

    def _refit(self, weights: Params, everything: Transition) -> dict[str, Any]:
        steps: Transition = jax.tree.map(np.asarray, everything)
        usable = (steps.steps > 0) & ~steps.terminated  # A terminal state is not stored.
        states, next_states = (
            each.vector[usable].astype(float)
            for each in (steps.observation, steps.next_observation)
        )
        if len(states) < 2 * HELD_OUT_EVERY:
            return weights
        bounds = self.run.spaces.actions
        actions = bounds.middle + bounds.reach * steps.action[usable]
        held_out = np.random.default_rng(0).permutation(len(states)) % HELD_OUT_EVERY == 0
        model = fit_model(states[~held_out], actions[~held_out], next_states[~held_out])
        errors = (
            (model.predict(states[held_out], actions[held_out]) - next_states[held_out]) ** 2
        ).mean(axis=0)
        # A state is nearly the last one, so the test is how much of each change is predicted.
        changes = (next_states - states)[held_out].var(axis=0)
        unexplained = errors[changes > 0] / changes[changes > 0]
        n, m = model.b.shape
        found = controller(
            model,
            np.broadcast_to(self.cost.goal, n) - self.run.spaces.encoder.origin,
            np.diag(np.broadcast_to(self.cost.state_cost, n)),
            np.diag(np.broadcast_to(self.cost.action_cost, m)),
        )
        new = model._asdict() | {"stabilised": found is not None, "fitted": 1}
        new["held_out_r2"] = 1 - unexplained.sum() / max(len(unexplained), 1)
        new["held_out_error"] = np.sqrt(errors.mean())
        new |= dict(zip(("gain", "offset"), found or (), strict=False))
        return {name: np.asarray(value, np.float32) for name, value in (weights | new).items()}

    def diagnostics(self, weights: Params) -> dict[str, str]:
        if not weights["fitted"]:
            return {"Model": "not fitted yet"}
        notes = {
            "Model": f"predicts {weights['held_out_r2']:.1%} of the variance of held-out changes "
            f"of state, with a root mean square error of {weights['held_out_error']:.2g}"
        }
        if not weights["stabilised"]:
            kept = "the last one that worked" if weights["gain"].any() else "zero"
            notes["Warning"] = (
                "The fitted system cannot be stabilised: some motion that does not die down is "
                f"not controllable, or costs nothing. The controller's gain is {kept}."
            )
        return notes
