"""A config as YAML, with the source of each value beside it."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

COMMENT_COLUMN = 40


def annotated_yaml(config: Mapping[str, Any], sources: Mapping[str, str]) -> str:
    return "".join(f"{line}\n" for line in _lines(config, sources, ()))


def _lines(
    config: Mapping[str, Any], sources: Mapping[str, str], path: tuple[str, ...]
) -> Iterator[str]:
    for name, value in config.items():
        is_section = isinstance(value, Mapping) and value and name != "kwargs"
        entry = {name: None if is_section else value}
        flow = yaml.safe_dump(entry, default_flow_style=True, width=math.inf, allow_unicode=True)
        line = "  " * len(path) + flow.strip()[1:-1]
        if is_section:
            yield line.removesuffix(" null")
            yield from _lines(value, sources, (*path, name))
        elif source := sources.get(".".join((*path, name))):
            yield f"{line:<{COMMENT_COLUMN - 1}} # {' '.join(source.split())}"
        else:
            yield line
