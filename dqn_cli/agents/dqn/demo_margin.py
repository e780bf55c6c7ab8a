"""DQfD's large-margin loss (Hester et al., 2018): a demonstrated action should be the best."""

from typing import Annotated

import jax.numpy as jnp
from jax import Array

from dqn_cli.agents.base import Metrics
from dqn_cli.agents.dqn.samples import Sample, for_each
from dqn_cli.parts import Key, Needs, Part
from dqn_cli.replay.replay import Batch
from dqn_cli.settings import NonNegative

MARGIN = "agent.demo_margin"


class DemoMargin(Part):
    prefix = "agent.demo_margin_"

    margin: Annotated[NonNegative, Key(MARGIN), Needs("demos", "demos=PATH")] = 0.0
    weight: Annotated[NonNegative, Needs(MARGIN, f"demos=PATH and {MARGIN} above 0")] = 1.0

    def loss(self, samples: Sample, batch: Batch, weights: Array) -> tuple[Array | float, Metrics]:
        if not self.margin:
            return 0.0, {}
        losses = for_each(lambda s: margin_loss(s.q_tm1, s.transition.action, self.margin), samples)
        counted = (batch.demonstrated & batch.real)[:, None]
        loss = self.weight * (weights * counted * losses).mean()
        return loss, {"margin_loss": losses.mean(where=counted)}


def margin_loss(q: Array, action: Array, margin: float) -> Array:
    """max_a [Q(s, a) + margin (a != action)] - Q(s, action)."""
    return (q + margin * (jnp.arange(len(q)) != action)).max() - q[action]
