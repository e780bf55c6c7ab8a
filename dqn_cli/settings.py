"""The types of config values, their checking, and access to a nested config by dotted keys."""

import copy
import json
import re
from collections.abc import Hashable, Mapping
from functools import cache
from typing import Annotated, Any, cast, dataclass_transform

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)
from pydantic.dataclasses import dataclass
from pydantic_core import to_jsonable_python

from dqn_cli.errors import UsageError, suggest

MAX_STEPS = 2_000_000_000  # Compiled code counts steps in int32.


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


_NUMBER = BeforeValidator(_refuse_bool)
Count = Annotated[int, Field(ge=0, le=MAX_STEPS), _NUMBER]
PositiveCount = Annotated[int, Field(ge=1, le=MAX_STEPS), _NUMBER]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]
Number = Annotated[float, Field(allow_inf_nan=False), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
Seed = Annotated[int, Field(ge=0, lt=2**32), _NUMBER]


def _refuse_unsaveable(value: Any) -> Any:
    """Evaluation and resume get these back from JSON, and must get the very same."""
    if repr(json.loads(json.dumps(value, default=repr))) != repr(value):
        raise ValueError("should hold only numbers, text, lists, and mappings whose keys are text")
    return value


Arguments = Annotated[dict[str, Any], AfterValidator(_refuse_unsaveable)]  # For the user's code.


@dataclass_transform(frozen_default=True)
def settings[T](cls: type[T]) -> type[T]:
    """Make a frozen dataclass that checks its values and refuses unknown keys."""
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    return cast(type[T], dataclass(cls, frozen=True, config=config))


def flatten_config(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a nested config's values by their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten_config(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def is_within(key: str, section: str) -> bool:
    return key == section or key.startswith(f"{section}.")


def lookup(config: Mapping[str, Any], key: str, default: Any = None) -> Any:
    value: Any = config
    for name in key.split("."):
        if not isinstance(value, Mapping) or name not in value:
            return default
        value = value[name]
    return value


def updated(config: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy with values set by their dotted keys. Named arguments add to those there."""
    result = copy.deepcopy(dict(config))
    for key, value in values.items():
        *sections, name = key.split(".")
        section = result
        for part in sections:
            if not isinstance(section.get(part), dict):
                section[part] = {}
            section = section[part]
        merge = isinstance(value, dict) and isinstance(section.get(name), dict)
        section[name] = section[name] | value if merge else copy.deepcopy(value)
    return result


def as_json(value: Any) -> Any:
    return to_jsonable_python(value, inf_nan_mode="constants", fallback=repr)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def check[T](kind: type[T], data: Any, section: str = "") -> T:
    """Return the data as a value of this type, or describe the first thing that is wrong."""
    try:
        return cast(T, _adapter(cast(Hashable, kind)).validate_python(data))
    except ValidationError as error:
        # Of a union of a number and a list, only the list can say what is wrong with a list.
        problem = min(
            error.errors(), key=lambda e: e["type"] == "int_type" and _is_list(e["input"])
        )
    context = problem.get("ctx", {})
    if isinstance(context.get("error"), UsageError):
        raise context["error"]
    names = [part for part in problem["loc"] if isinstance(part, str) and "[" not in part]
    key = ".".join(filter(None, [section, *names]))  # A name with "[" is one of a union's types.
    if problem["type"] == "missing" and _is_list(problem["input"]):
        raise UsageError(f"{key}={problem['input']} is not valid: it has too few items.")
    if problem["type"] == "missing":
        raise UsageError(f"The config has no {key}. It has been cut short or edited.")
    value, reason = problem["input"], re.sub(r"^(Input|Value error,) ", "it ", problem["msg"])
    reason = reason.replace("valid tuple", "list, such as [64,64]")
    hint = suggest(str(value), re.findall(r"'(\w+)'", context.get("expected", "")))
    raise UsageError(f"{key}={value} is not valid: {reason}. {hint}".strip())
