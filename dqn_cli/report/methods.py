"""Sort runs into methods, each named by the few settings that tell it from the others.

Only a default that differs between environments is taken for their tuning, so that one method lines
up across them. A value that the user typed never is.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dqn_cli.report.runs import Run
from dqn_cli.report.wording import printable
from dqn_cli.training.resumable import NO_EFFECT

UNSET, PER_ENV, NOT_RECORDED = "(unset)", "(per environment)", "(not recorded)"


class _Variant(NamedTuple):
    """The runs of one environment that differ only in their seeds."""

    env: str
    values: dict[str, str]
    typed: set[str]  # The keys that the user set in any of the runs.
    runs: list[Run]


_Method = tuple[dict[str, str], list[_Variant]]  # A label's values, and who has them.


def find_methods(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Return each method's label with its runs."""
    variants, codes = _variants(runs), _code_labels(runs)
    keys = _differing_keys(variants)
    methods = defaultdict(list)
    for label, members in _split_by_preset(variants, keys):
        # The keys of a part that these runs did not choose say nothing about them.
        own = {key for variant in members for key in variant.runs[0].settings}
        label = {key: value for key, value in label.items() if key in own or _is_argument(key)}
        label = label or {"preset": members[0].values.get("preset", UNSET)}
        order = [key for key in dict.fromkeys(["preset", *keys]) if key in label]
        text = " ".join(f"{key}={label[key]}" for key in order)
        for run in (run for variant in members for run in variant.runs):
            methods[printable(f"{text} code={codes[run]}" if run in codes else text)].append(run)
    return dict(methods)


def differing_settings(runs: Sequence[Run]) -> dict[Run, dict[str, str]]:
    """Return each run's value of every setting that is not the same in all of them."""
    variants, codes = _variants(runs), _code_labels(runs)
    keys = _differing_keys(variants)
    settings = {run: {key: v.values[key] for key in keys} for v in variants for run in v.runs}
    if codes:
        return {run: values | {"code": codes.get(run, "")} for run, values in settings.items()}
    return settings


def _differing_keys(variants: list[_Variant]) -> list[str]:
    return [key for key in variants[0].values if len({v.values[key] for v in variants}) > 1]


def _code_labels(runs: Sequence[Run]) -> dict[Run, str]:
    """Label the runs that name the same code on one environment, and found different code."""
    digests, peers = {run: "+".join(run.summary.code) for run in runs}, defaultdict(set)
    for run in runs:
        if run.summary.steps:  # One that never began has recorded none.
            peers[run.env, run.named_code].add(digests[run])
    disputed = {key: seen for key, seen in peers.items() if len(seen) > 1}
    # A network's version is the same one on other environments.
    versions = set().union(*disputed.values()) - {""}
    return {
        run: digest or NOT_RECORDED
        for run, digest in digests.items()
        if (run.env, run.named_code) in disputed or digest in versions
    }


def _variants(runs: Sequence[Run]) -> list[_Variant]:
    absent: dict[str, str] = {}  # To lack a key is the same as to have it off.
    for run in runs:
        for key, value in run.settings.items():
            absent.setdefault(key, UNSET)
            if not value and not _is_argument(key):
                absent[key] = _text(value)
    absent = {
        key: text
        for key, text in absent.items()
        if key not in ("seed", "env.id") and not key.startswith(NO_EFFECT)
    }
    variants: dict[tuple[str, ...], _Variant] = {}
    for run in runs:
        values = absent | {k: _text(value) for k, value in run.settings.items() if k in absent}
        identity = run.env, *values.values()
        if run.settings.get("schedule.minutes"):  # Each measures a length of its own.
            chosen = sorted(values.keys() & {"preset", "schedule.minutes", *run.typed})
            identity = run.env, *(f"{key}={values[key]}" for key in chosen)
        variant = variants.setdefault(identity, _Variant(run.env, values, set(), []))
        variant.typed.update(run.typed)
        variant.runs.append(run)
    return list(variants.values())


def _is_argument(key: str) -> bool:
    """Leaving out an argument of the user's class is a choice, which may well mean true."""
    return ".kwargs." in key


def _text(value: Any) -> str:
    """Write a value as it is typed on the command line."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def _split_by_preset(variants: list[_Variant], differing: list[str]) -> Iterator[_Method]:
    """Presets differ in many settings, and their names say more than any of those."""
    presets = defaultdict(list)
    for variant in sorted(variants, key=lambda v: _natural(v.values.get("preset", UNSET))):
        presets[variant.values.get("preset", UNSET)].append(variant)
    for preset, members in presets.items():
        typed = {
            key: {variant.values[key] for variant in members if key in variant.typed}
            for key in differing
            if key != "preset" and any(key in variant.typed for variant in members)
        }
        # No dataset can serve two environments, so one for each is one method.
        with_demos = {(v.env, _demos(v)) for v in members if _demos(v) != "[]"}
        if 1 < len(with_demos) == len(dict(with_demos)):
            members = [_with_pooled_demos(variant) for variant in members]
            typed["demos"] = {PER_ENV}
        yield from _split(members, {"preset": preset} if len(presets) > 1 else {}, typed)


def _demos(variant: _Variant) -> str:
    return variant.values.get("demos", "[]")


def _with_pooled_demos(variant: _Variant) -> _Variant:
    if _demos(variant) == "[]":
        return variant
    return variant._replace(values=variant.values | {"demos": PER_ENV})


def _split(
    variants: list[_Variant], label: dict[str, str], typed: dict[str, set[str]]
) -> Iterator[_Method]:
    """Add the `typed` keys to the label, then others until no two variants share an environment."""
    if unlabelled := [key for key in typed if key not in label]:
        key = unlabelled[0]
    elif len({variant.env for variant in variants}) < len(variants):
        key = min(variants[0].values, key=lambda key: _confusion(variants, key))
    else:
        yield label, variants
        return
    for value, branch in _branches(variants, key, typed.get(key)).items():
        yield from _split(branch, label | {key: value}, typed)


def _confusion(variants: list[_Variant], key: str) -> tuple[int, int, bool, bool]:
    """Count the pairs that a setting leaves alike, then its values. Fewer line up better.

    A tie goes to a setting that every run has, such as a part's switch. Then it goes to the run's
    length, from which many defaults follow, and then to the setting that is first in the config.
    """
    alike = Counter((variant.env, variant.values[key]) for variant in variants)
    pairs, values = sum(count**2 for count in alike.values()), {value for _, value in alike}
    lacking = any(key not in variant.runs[0].settings for variant in variants)
    return pairs, len(values), lacking, key != "schedule.total_steps"


def _branches(
    variants: list[_Variant], key: str, typed: set[str] | None
) -> dict[str, list[_Variant]]:
    by_env = defaultdict(set)
    for variant in variants:
        by_env[variant.env].add(variant.values[key])
    values = sorted(set.union(*by_env.values()), key=_natural)
    names = _short_names(list({*values, *(typed or ())}))
    # Against values that were tried on purpose, each environment's default is the same baseline.
    tried = typed or set.intersection(*(seen for seen in by_env.values() if len(seen) > 1))
    own = [value for value in values if value not in tried]
    if len(own) > 1 and all(len(seen - tried) <= 1 for seen in by_env.values()):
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
