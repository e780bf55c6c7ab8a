"""Read YAML that may be a stranger's, in time that is bounded by the file's size."""

from pathlib import Path
from typing import Any

import yaml

from dqn_cli.errors import UsageError

MAX_DEPTH = 32
MAX_ALIASED_VALUES = 10_000


def read_yaml(path: Path, loader: Any = yaml.CSafeLoader) -> dict[str, Any]:
    try:
        text = path.read_bytes()  # As bytes, YAML's own rules decide the encoding.
        _check_expansion(text)
        data = yaml.load(text, loader)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(data, dict | None):
        raise UsageError(f"{path} must hold settings, as `agent: {{gamma: 0.9}}` does.")
    return data or {}


def _check_expansion(text: bytes) -> None:
    """A few lines of aliases can stand for a billion values, or for a loop."""
    finished: dict[str, tuple[int, int]] = {}  # Each anchor's count of values, and its depth.
    unfinished: list[tuple[str | None, int]] = []  # Each open collection's anchor and start.
    depths = [0]  # The deepest content so far of the document and of each open collection.
    values = aliased = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, values))
            depths.append(0)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), depth = unfinished.pop(), depths.pop() + 1
            finished[anchor or ""] = values - start, depth
            depths[-1] = max(depths[-1], depth)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor in dict(unfinished):
                raise ValueError(f"*{event.anchor} is inside itself. Write its value out.")
            size, depth = finished.get(event.anchor or "", (1, 0))
            values, aliased, depths[-1] = values + size, aliased + size, max(depths[-1], depth)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        if aliased > MAX_ALIASED_VALUES:
            raise ValueError(f"its aliases add over {MAX_ALIASED_VALUES:,} values. Use fewer.")
        if len(unfinished) + depths[-1] > MAX_DEPTH:
            raise ValueError(f"it is nested over {MAX_DEPTH} levels deep. Flatten it.")
