"""Check the config at each point of a sweep."""

import json
from collections.abc import Mapping

from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import check, parse_value
from dqn_cli.experiments.sweep_requests import SweepRequest
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.training.settings import TrainConfig

# A stored sweep is found by its fingerprints, so these count only when they are not at their
# class's default. A new key belongs here.
LATER_KEYS = (
    "replay.placement",
    "agent.munchausen_online",
    "agent.average_steps",
    "agent.n_step_anneal_steps",
)


class Configs:
    """Composing a config takes a tenth of a second, so the seeds of a setting share one."""

    def __init__(self, request: SweepRequest) -> None:
        self._request = request
        self._by_setting: dict[tuple[str, ...], TrainConfig] = {}

    def at(self, point: Mapping[str, str]) -> TrainConfig:
        try:
            return self._at(point)
        except UsageError as error:
            raise in_job(point, error) from error

    def _at(self, point: Mapping[str, str]) -> TrainConfig:
        words = self._request.words(point)
        if "seed" not in point or any("${" in word for word in words):  # It may refer to the seed.
            return train_job(words).config
        setting = tuple(word for word in words if not word.startswith("seed="))
        if setting not in self._by_setting:
            self._by_setting[setting] = train_job(words).config
        seed = parse_value("seed", point["seed"])
        return check(TrainConfig, self._by_setting[setting].to_json() | {"seed": seed})


def in_job(point: Mapping[str, str], error: Exception | str) -> UsageError:
    where = " ".join(f"{key}={text}" for key, text in point.items())
    return UsageError(f"In the job with {where}: {error}" if where else str(error))


def fingerprint(config: TrainConfig, without: str = "") -> str:
    values = {key: value for key, value in config.to_json().items() if key != without}
    for part, key in (name.split(".") for name in LATER_KEYS):
        settings = getattr(config, part)
        if getattr(settings, key) == getattr(type(settings), key):
            del values[part][key]
    return json.dumps(values, sort_keys=True)
