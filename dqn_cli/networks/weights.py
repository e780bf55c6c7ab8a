"""A network's weights, with those that gradient descent trains kept apart from the rest."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

Params = dict[str, Any]  # {layer: {"kernel": array, "bias": array}}, all float32.


class Fixed(NamedTuple):
    """No optimiser, target network or running mean ever sees these."""

    input: Params | None = None  # The vector's shift and scale.
    image_input: Params | None = None  # The scale of each of the image's channels.
    prior: Params | None = None  # A random network whose output is added.


@jax.tree_util.register_pytree_with_keys_class
@dataclass(frozen=True)
class Weights:
    trained: Params
    fixed: Fixed

    def tree_flatten_with_keys(self) -> tuple[Any, None]:
        """The two halves have no names, so that a file calls a tensor `dense_0/kernel`."""
        return (("", self.trained), ("", self.fixed)), None

    @classmethod
    def tree_unflatten(cls, _: None, halves: Any) -> "Weights":
        return cls(*halves)
