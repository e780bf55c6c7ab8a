"""Sort runs into methods, each named by the few settings that tell it from the others.

Only runs of one environment are ever told apart. What differs between environments is taken for
their tuning, so one method lines up across them.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dqn_cli.report.runs import Run
from dqn_cli.report.wording import printable

# These cannot change what a run learns. The environment and the seed are handled apart.
IGNORED = re.compile(
    r"(checkpoint|log)\..*|seed|env\.(id|workers)|replay\.placement|eval\.(every_steps|episodes)"
)
UNSET, PER_ENV = "(unset)", "(per environment)"


class _Variant(NamedTuple):
    """The runs of one environment that differ only in their seeds."""

    env: str
    values: dict[str, str]
    runs: list[Run]


def find_methods(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Return each method's label with its runs."""
    variants = _variants(runs)
    keys = list(variants[0].values)
    methods = {}
    for label, members in _split(variants, {}):
        label = label or {"preset": members[0].values.get("preset", UNSET)}
        order = [key for key in dict.fromkeys(["preset", *keys]) if key in label]
        text = printable(" ".join(f"{key}={label[key]}" for key in order))
        methods[text] = [run for variant in members for run in variant.runs]
    return methods


def differing_settings(runs: Sequence[Run]) -> dict[Run, dict[str, str]]:
    """Return each run's value of every setting that is not the same in all of them."""
    variants = _variants(runs)
    keys = [key for key in variants[0].values if len({v.values[key] for v in variants}) > 1]
    return {run: {key: v.values[key] for key in keys} for v in variants for run in v.runs}


def _variants(runs: Sequence[Run]) -> list[_Variant]:
    # A run from before a feature existed lacks its key, and behaved as if the feature were off.
    # An environment's argument is different: leaving it out may well mean true.
    absent: dict[str, str] = {}
    for run in runs:
        for key, value in run.settings.items():
            absent.setdefault(key, UNSET)
            if not value and not key.startswith("env.kwargs."):
                absent[key] = _text(value)
    absent = {key: text for key, text in absent.items() if not IGNORED.fullmatch(key)}
    variants: dict[tuple[str, ...], _Variant] = {}
    for run in runs:
        values = absent | {k: _text(value) for k, value in run.settings.items() if k in absent}
        identity = run.env, *values.values()
        variants.setdefault(identity, _Variant(run.env, values, [])).runs.append(run)
    return list(variants.values())


def _text(value: Any) -> str:
    """Write a value as it is typed on the command line."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def _split(
    variants: list[_Variant], label: dict[str, str]
) -> Iterator[tuple[dict[str, str], list[_Variant]]]:
    """Add one setting at a time to the label, until no two variants share an environment."""
    # Presets differ in many settings, and their names say more than any of those.
    if len({variant.values.get("preset") for variant in variants}) > 1:
        key = "preset"
    elif len({variant.env for variant in variants}) < len(variants):
        key = min(variants[0].values, key=lambda key: _confusion(variants, key))
    else:
        yield label, variants
        return
    for value, branch in _branches(variants, key).items():
        yield from _split(branch, label | {key: value})


def _confusion(variants: list[_Variant], key: str) -> tuple[int, int, bool]:
    """Count the pairs that a setting leaves alike, then its values. Fewer line up better.

    A tie goes to the run's length, from which many defaults follow, and then to the setting that is
    first in the config, where causes precede what they decide.
    """
    alike = Counter((variant.env, variant.values[key]) for variant in variants)
    pairs, values = sum(count**2 for count in alike.values()), {value for _, value in alike}
    return pairs, len(values), key != "schedule.total_steps"


def _branches(variants: list[_Variant], key: str) -> dict[str, list[_Variant]]:
    by_env = defaultdict(set)
    for variant in variants:
        by_env[variant.env].add(variant.values[key])
    values = sorted(set.union(*by_env.values()), key=_natural)
    names = _short_names(values)
    if key != "preset":
        # Against one value tried everywhere, each environment's own default is the same baseline.
        shared = set.intersection(*(seen for seen in by_env.values() if len(seen) > 1))
        own = [value for value in values if value not in shared]
        if len(own) > 1 and all(len(seen - shared) <= 1 for seen in by_env.values()):
            names |= dict.fromkeys(own, PER_ENV)
    branches: dict[str, list[_Variant]] = {names[value]: [] for value in values}
    for variant in variants:
        branches[names[variant.values[key]]].append(variant)
    return branches


def _short_names(values: list[str]) -> dict[str, str]:
    """Round the long decimals that a search draws, if they stay distinct."""
    long = re.compile(r"-?\d+\.\d{7,}(e-\d+)?")
    short = {value: f"{float(value):.4g}" if long.fullmatch(value) else value for value in values}
    return short if len(set(short.values())) == len(values) else {value: value for value in values}


def _natural(text: str) -> tuple[list[float], str]:
    """Sort 2 before 10, and 1e-05 before 0.001."""
    numbers = re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?", text) if not text[:1].isalpha() else []
    return [float(number) for number in numbers], text
