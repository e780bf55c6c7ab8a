"""Hydra's sweep grammar: the values that one `key=text` stands for."""

import itertools
import os
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import (
    Glob,
    IntervalSweep,
    Override,
    QuotedString,
    RangeSweep,
    Transformer,
    ValueType,
)
from hydra.errors import HydraException

from dqn_cli.envs.atari import games
from dqn_cli.envs.suites import SUITES
from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import GROUPS, choices
from dqn_cli.experiments.compose import parse_value
from dqn_cli.experiments.overrides import unquote
from dqn_cli.experiments.train_keys import TEXT_KEYS

MAX_JOBS = 20_000
PATH_KEYS = ("config", "config_dir", "demos", "init", "preset")
ENV_KEYS = ("env", "env.id")


class Choices(NamedTuple):
    texts: tuple[str, ...]  # Each as a single run's command would have it.
    ordered: bool = False  # From range(), so that neighbours are alike.


class Interval(NamedTuple):
    low: float
    high: float
    log: bool
    whole: bool


Axis = Choices | Interval


def read_axis(key: str, text: str, config_dir: Path | None = None) -> Axis:
    """A text that is no sweep gives one choice: itself."""
    axis = _read(key, text, config_dir)
    if key in ENV_KEYS and isinstance(axis, Choices):
        return Choices(tuple(g for name in axis.texts for g in SUITES.get(unquote(name), [name])))
    return axis


def _read(key: str, text: str, config_dir: Path | None) -> Axis:
    if key in PATH_KEYS and os.path.exists(os.path.expanduser(text.removesuffix("/best"))):
        return Choices((text,))
    try:
        (override,) = OverridesParser.create().parse_overrides([f"value={text}"])
    except HydraException as error:
        if text.startswith(("range(", "choice(", "interval(", "tag(", "int(", "glob(")):
            reason = str(error).splitlines()[0]
            raise UsageError(f"Could not read the sweep in {key}={text}: {reason}") from error
        # Names and paths may hold characters that the grammar lacks.
        is_list = key in TEXT_KEYS and text == unquote(text)
        return Choices(tuple(text.split(",")) if is_list else (text,))
    if not override.is_sweep_override() or _is_path(key, text, override):
        return Choices((text,))
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        return _interval(key, text, sweep)
    texts = tuple(_text(key, value) for value in _values(key, text, override, config_dir))
    if not 0 < len(texts) <= MAX_JOBS:
        count = f"over {MAX_JOBS:,}" if texts else "no"
        raise UsageError(f"{key}={text} has {count} values. range(0,3) is 0, 1 and 2.")
    return Choices(texts, ordered=isinstance(sweep, RangeSweep) and not sweep.shuffle)


def _is_path(key: str, text: str, override: Override) -> bool:
    """What a single run takes for one path with a comma in it, a sweep does too."""
    if override.value_type != ValueType.SIMPLE_CHOICE_SWEEP or text[0] in "'\"":
        return False
    try:
        parse_value(key, text)
    except UsageError:
        return False
    return True


def _values(key: str, text: str, override: Override, config_dir: Path | None) -> list[Any]:
    sweep: Any = override.value()
    if isinstance(sweep, Glob):
        if key not in (*GROUPS, *ENV_KEYS):
            raise UsageError(f"{key} has no list of names for {text} to match. Write them as a,b.")
        return sweep.filter(games() if key in ENV_KEYS else choices(key, config_dir))
    try:
        values = list(itertools.islice(override.sweep_iterator(), MAX_JOBS + 1))
    except (HydraException, ValueError) as error:
        raise UsageError(f"Could not read the sweep in {key}={text}: {error}") from error
    if isinstance(sweep, RangeSweep):  # Adding up its steps gives 0.30000000000000004.
        return [float(f"{v:.12g}") if isinstance(v, float) else v for v in values]
    return values


def _text(key: str, value: Any) -> str:
    if key in TEXT_KEYS and isinstance(value, str | QuotedString):
        return value.text if isinstance(value, QuotedString) else value
    text = Transformer.str(value)
    return text.lower() if isinstance(value, bool) else text


def _interval(key: str, text: str, sweep: IntervalSweep) -> Interval:
    low, high, log = sweep.start, sweep.end, "log" in sweep.tags
    assert low is not None and high is not None
    if sweep.tags - {"log"}:
        raise UsageError(f"{key}={text} has an unknown tag. The only one is log.")
    if low >= high or (log and low <= 0):
        start = "above 0 and " * log
        raise UsageError(f"In {key}={text}, the interval's start must be {start}below its end.")
    return Interval(low, high, log, whole=isinstance(low, int))
