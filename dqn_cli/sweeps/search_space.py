"""A search's axes, as Optuna's distributions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.envs.protocols import make_protocol
from dqn_cli.errors import UsageError
from dqn_cli.experiments.sweep_grammar import ENV_KEYS, Axis, Interval
from dqn_cli.sweeps.grid import combinations
from dqn_cli.training.settings import TrainConfig

REPEAT_KEYS = ("seed", *ENV_KEYS)  # Every trial runs on all of these, and none is searched.


class SearchSpace:
    def __init__(self, axes: Mapping[str, Axis]) -> None:
        self.axes = {key: axis for key, axis in axes.items() if key not in REPEAT_KEYS}
        repeated = {key: axis for key, axis in axes.items() if key in REPEAT_KEYS}
        for key, axis in repeated.items():
            if isinstance(axis, Interval):
                raise UsageError(f"{key} is repeated in every trial, not searched. List it as a,b.")
        if not self.axes:
            raise UsageError(
                "trials= needs something to search, such as "
                "'optimizer.learning_rate=tag(log,interval(1e-4,1e-2))'."
            )
        self.repeats = combinations(repeated)
        self.distributions = {key: _distribution(axis) for key, axis in self.axes.items()}

    def point(self, params: Mapping[str, Any]) -> dict[str, str]:
        return {key: _text(axis, params[key]) for key, axis in self.axes.items()}

    def landmarks(self) -> Iterator[dict[str, str]]:
        """Yield points that between them have every choice, and the ends of every interval."""
        values = {key: _landmarks(axis) for key, axis in self.axes.items()}
        first = {key: texts[0] for key, texts in values.items()}
        yield first
        for key, texts in values.items():
            yield from (first | {key: text} for text in texts[1:])


def check_comparable(configs: Sequence[TrainConfig]) -> None:
    """Refuse a search whose trials' scores would not be on one scale."""
    env_ids = {config.env.id for config in configs}
    if len(env_ids) > 1 and None in (human_normalised(env_id, 0) for env_id in env_ids):
        raise UsageError(
            "A search over several environments averages human-normalised scores, which only "
            "the 57 standard Atari games have. Search on one environment at a time."
        )
    labels = sorted({make_protocol(c.eval.protocol, c.env).label for c in configs if c.env.atari})
    if len(labels) > 1:
        raise UsageError(
            f"This search would rank scores from different protocols: {', '.join(labels)}. Fix "
            "one, such as eval.protocol=noop_30min, or run a grid."
        )


def _distribution(axis: Axis) -> BaseDistribution:
    if isinstance(axis, Interval):
        if axis.whole:
            return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
        return FloatDistribution(axis.low, axis.high, log=axis.log)
    if axis.ordered:
        return IntDistribution(0, len(axis.texts) - 1)
    return CategoricalDistribution(axis.texts)


def _text(axis: Axis, param: Any) -> str:
    if isinstance(axis, Interval):
        return str(param) if axis.whole else f"{param:.6g}"
    return str(axis.texts[param] if axis.ordered else param)


def _landmarks(axis: Axis) -> list[str]:
    if not isinstance(axis, Interval):
        return [axis.texts[0], axis.texts[-1]] if axis.ordered else list(axis.texts)
    # A value that is not round shows up a key that takes only whole numbers.
    inner = [] if axis.whole else [axis.low + min(0.37, 0.37 * (axis.high - axis.low))]
    return [_text(axis, value) for value in (axis.low, axis.high, *inner)]
