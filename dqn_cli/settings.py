"""What every part's settings share.

A run's defaults live in conf/. A default in a class means "off", for a config that lacks the key.
"""

import json
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, cast, dataclass_transform

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

T = TypeVar("T")

MAX_STEPS = 2_000_000_000  # Compiled code counts steps in int32.


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


_NUMBER = BeforeValidator(_refuse_bool)
Count = Annotated[int, Field(ge=0, le=MAX_STEPS), _NUMBER]
PositiveCount = Annotated[int, Field(ge=1, le=MAX_STEPS), _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Number = Annotated[float, _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
Seed = Annotated[int, Field(ge=0, lt=2**32), _NUMBER]


def _refuse_unsaveable(value: Any) -> Any:
    """Evaluation and resume get these back from JSON, and must get the very same."""
    if repr(json.loads(json.dumps(value, default=repr))) != repr(value):
        raise ValueError("should hold only numbers, text, lists, and mappings whose keys are text")
    return value


Arguments = Annotated[dict[str, Any], AfterValidator(_refuse_unsaveable)]  # For the user's code.


@dataclass_transform(frozen_default=True)
def settings(cls: type[T]) -> type[T]:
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
