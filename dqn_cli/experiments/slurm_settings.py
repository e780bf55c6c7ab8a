"""`hydra.launcher.*`: the settings of Hydra's submitit launcher, checked against its own schema."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dqn_cli.errors import UsageError, missing_extra, suggest
from dqn_cli.experiments.compose import parse_value
from dqn_cli.experiments.overrides import unquote
from dqn_cli.settings import updated

PREFIX = "hydra.launcher."
# Hydra's default is never to requeue, since it cannot know that a job resumes.
DEFAULTS = {"name": "dqn", "max_num_timeout": 100, "submitit_folder": ""}


class SlurmSettings(NamedTuple):
    folder: str  # For submitit's files. Empty leaves the choice to the sweep.
    max_num_timeout: int
    parameters: dict[str, Any]  # As submitit's AutoExecutor names them.


def slurm_settings(texts: Mapping[str, str]) -> SlurmSettings:
    try:
        from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf, SlurmQueueConf
    except ImportError as error:
        raise missing_extra("hydra/launcher=submitit_slurm", "slurm") from error
    schema = OmegaConf.structured(SlurmQueueConf(**DEFAULTS))
    known = [key for key in schema if key != "_target_"]
    for key, text in texts.items():
        name = key.removeprefix(PREFIX)
        if name.partition(".")[0] not in known:
            hint = suggest(name, known, f"The launcher's keys are {', '.join(known)}.")
            raise UsageError(f"Unknown key {key!r}. {hint}")
        try:
            schema = OmegaConf.merge(schema, updated({}, {name: _value(key, text)}))
        except (OmegaConfBaseException, TypeError) as error:
            raise UsageError(f"{key}={text} is not valid: {str(error).splitlines()[0]}") from error
    values: Any = OmegaConf.to_container(schema)
    _check(values)
    folder, timeouts = values.pop("submitit_folder"), values.pop("max_num_timeout")
    shared = BaseQueueConf.__dataclass_fields__
    parameters = {k if k in shared else f"slurm_{k}": v for k, v in values.items() if k in known}
    return SlurmSettings(folder, timeouts, parameters)


def _value(key: str, text: str) -> Any:
    """Slurm's own lists have commas and brackets, as `partition=a,b` and `exclude=n[1-4]` do."""
    is_data = text.startswith(("[", "{")) or text in ("null", "true", "false")
    return parse_value(key, text) if is_data else unquote(text)


def _check(values: Mapping[str, Any]) -> None:
    for key in ("nodes", "tasks_per_node"):
        if values[key] != 1:
            raise UsageError(f"{PREFIX}{key}={values[key]} cannot apply: a job is one process.")
    minutes, delay_s = values["timeout_min"], values["signal_delay_s"]
    if delay_s >= 60 * minutes:
        raise UsageError(
            f"With {PREFIX}signal_delay_s={delay_s}, a job of {PREFIX}timeout_min={minutes} would "
            "be told to save as soon as it starts. Lower the first, or raise the second."
        )
