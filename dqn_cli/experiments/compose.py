"""Compose YAML files and overrides with Hydra, and check the result against the settings."""

import math
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import TypeAdapter, ValidationError

from dqn_cli.errors import UsageError, suggest
from dqn_cli.experiments.catalogue import CONF
from dqn_cli.experiments.overrides import OPEN_KEY

T = TypeVar("T")


def _fit(default: int, share: float, *, _root_: Any) -> int:
    """`${fit:1000,0.1}` is 1000, or a tenth of the run if that is less."""
    total = _root_.schedule.total_steps
    if not isinstance(total, int | float) or not 0 < total < math.inf:
        return default  # The check of total_steps itself gives the message.
    return min(default, math.ceil(round(share * total, 6)))


OmegaConf.register_new_resolver("fit", _fit, replace=True)


def compose(
    root: str | None, groups: Mapping[str, str], values: Mapping[str, str]
) -> dict[str, Any]:
    """Return the root file's config as plain data, with these groups chosen and values set."""
    overrides = [f"{group}={choice}" for group, choice in groups.items()]
    try:
        with hydra.initialize_config_dir(str(CONF), version_base=None):
            config = hydra.compose(root, overrides)
        OmegaConf.set_struct(config, False)  # The keys have been checked, and OPEN_KEY takes any.
        # Hydra puts a chosen file in its group's early place, where the preset would overrule it.
        for group in groups.keys() & {"network", "optimizer"}:
            config[group].merge_with(OmegaConf.load(CONF / group / f"{groups[group]}.yaml"))
        for key, text in values.items():
            OmegaConf.update(config, key, parse_value(key, text), merge=key == OPEN_KEY)
        data: Any = OmegaConf.to_container(config, resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
        raise UsageError(f"Could not compose the config: {str(error).splitlines()[0]}") from error
    return dict(data)


def parse_value(key: str, text: str) -> Any:
    """Read a value in Hydra's grammar."""
    try:
        (override,) = OverridesParser.create().parse_overrides([f"value={text}"])
    except HydraException as error:
        raise UsageError(
            f"Could not read the value in {key}={text}. Write a list as [1,2], and put text "
            f"with special characters in inner quotes: \"{key}='...'\"."
        ) from error
    if override.is_sweep_override():
        raise UsageError(
            f"{key}={text} has several values, and a command takes one. Write a list as "
            f"{key}=[1,2], and a large number as 1e6 or 1_000_000."
        )
    return override.value()


def check(settings: type[T], data: Mapping[str, Any]) -> T:
    """Build the settings, or describe the first thing that is wrong with the data."""
    try:
        return TypeAdapter(settings).validate_python(data)
    except ValidationError as error:
        problem = error.errors()[0]
    context = problem.get("ctx", {})
    if isinstance(context.get("error"), UsageError):
        raise context["error"]
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    value, reason = problem["input"], re.sub(r"^(Input|Value error,) ", "it ", problem["msg"])
    reason = reason.replace("valid tuple", "list, such as [64,64]")
    hint = suggest(str(value), re.findall(r"'(\w+)'", context.get("expected", "")))
    raise UsageError(f"{key}={value} is not valid: {reason}. {hint}".strip())
