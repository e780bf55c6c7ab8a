"""Translate between an environment's own spaces and an agent's arrays."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from dqn_cli.envs.actions import ContinuousActions, DiscreteActions, is_continuous
from dqn_cli.envs.observations import Encoder, Observation
from dqn_cli.envs.space_json import space_from_json, space_to_json


class Spaces:
    def __init__(
        self,
        observation: Space[Any],
        action: Space[Any],
        frame_stack: int = 1,  # How many steps' frames the image's channels hold, oldest first.
        masked: bool = False,  # Whether the environment says which actions are allowed.
        discretize: int = 0,  # The levels of each continuous dimension of an action, if any.
    ) -> None:
        self._json = {
            "observation": space_to_json(observation),
            "action": space_to_json(action),
            "frame_stack": frame_stack,
            "masked": masked,
            "discretize": discretize,
        }
        self.observation, self.action = observation, action
        self.frame_stack, self.masked = frame_stack, masked
        self.discretize, self.continuous = discretize, is_continuous(action) and not discretize
        self.actions: Any = (
            ContinuousActions(action) if self.continuous else DiscreteActions(action, discretize)
        )
        # Built from the plain data, so that a loaded policy encodes exactly as its run did.
        self.encoder = Encoder(space_from_json(space_to_json(observation)))
        mask = np.ones((1, self.actions.count), bool) if masked else None
        self.blank = self.encoder.blank._replace(mask=mask)  # A batch of one.

    @property
    def states(self) -> int | None:
        """How many observations there are, if they are made of choices alone."""
        return math.prod(self.encoder.state_sizes) if self.encoder.state_sizes else None

    def encode(self, observations: Sequence[Any], masks: Sequence[Any]) -> Observation:
        """Return a batch as an agent takes it. A mask of None allows every action."""
        encoded = self.encoder.encode(observations)
        if not self.masked:
            return encoded
        return encoded._replace(mask=np.stack([self.encode_mask(mask) for mask in masks]))

    def encode_mask(self, mask: Any) -> np.ndarray:
        count = self.actions.count
        flags = np.ones(count, bool) if mask is None else self.actions.encode_mask(mask)
        if len(flags) != count or not flags.any():
            raise ValueError(f"expected an action mask of {count} flags, one or more set: {mask}")
        return flags

    def to_json(self) -> dict[str, Any]:
        return self._json

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Spaces":
        spaces: dict[str, Any] = {
            key: space_from_json(data[key]) for key in ("observation", "action")
        }
        return cls(**data | spaces)

    def fits(self, other: "Spaces") -> bool:
        """Whether a network for one can be used for the other."""

        def form(spaces: Spaces) -> tuple[Any, ...]:
            observation = spaces.encoder.blank.map(lambda x: (x.shape, x.dtype))
            return observation, spaces.actions.count, spaces.actions.blank.shape

        return form(self) == form(other)

    def __str__(self) -> str:
        return f"observations {self.observation} and actions {self.action}"
