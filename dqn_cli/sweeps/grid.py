"""A job for every combination of the values."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from dqn_cli.experiments.sweep_grammar import Axis, Choices
from dqn_cli.experiments.sweep_requests import SweepRequest
from dqn_cli.records.run_folder import CONFIG
from dqn_cli.records.sweep_definition import (
    GRID,
    OWN,
    SEARCH,
    Definition,
    read_definition,
    write_definition,
)
from dqn_cli.sweeps.configs import Configs, fingerprint, stored_fingerprints
from dqn_cli.sweeps.folder import adopt_runs, check_folder, check_job, find_folder
from dqn_cli.sweeps.jobs import Job, Outcome, recorded_config
from dqn_cli.sweeps.names import default_folder, job_name
from dqn_cli.training.settings import TrainConfig


class Grid:
    """Making one checks every config, and writes nothing."""

    def __init__(self, request: SweepRequest, show: Callable[[float, str], None]) -> None:
        if request.out:
            check_folder(request.out)
        points, configs = combinations(request.axes), Configs(request)
        unique: dict[str, tuple[dict[str, str], TrainConfig]] = {}
        for number, point in enumerate(points):
            show(number / len(points), f"checking job {number + 1} of {len(points)}")
            config = configs.at(point)
            unique.setdefault(fingerprint(config), (point, config))  # `env=atari5,qbert` repeats.
        self._request, self._configs = request, {key: pair[1] for key, pair in unique.items()}
        env_ids = (config.env.id for config in self._configs.values())
        default = default_folder(env_ids, request.axes, repr(sorted(unique)))
        self.folder = request.out or find_folder(default, self._is_in)
        taken: set[str] = set()
        jobs = [
            Job(self.folder / job_name(point, config.seed, taken), point, config)
            for point, config in unique.values()
        ]
        self.jobs = adopt_runs(self.folder, jobs)
        for job in self.jobs:
            check_job(job)
        self.size = len(self.jobs)
        self.samples = [job for job in self.jobs if not job.is_finished()]
        # Seed by seed, so that a sweep that is cut short has something on every setting.
        self._untaken = sorted(self.jobs, key=lambda job: job.config.seed)

    def take(self) -> list[Job]:
        jobs, self._untaken = self._untaken, []
        if jobs and not self._request.out:
            configs = [config.to_json() for config in self._configs.values()]
            write_definition(self.folder / GRID, Definition(self._request.axes, configs))
        return jobs

    def tell(self, outcome: Outcome) -> None:
        """A grid does not depend on its results."""

    def _is_in(self, folder: Path) -> bool:
        if (folder / GRID).exists():
            return set(stored_fingerprints(read_definition(folder / GRID))) == self._configs.keys()
        # With no list of its jobs, a grid is known by those that have started.
        runs = [path.parent for path in folder.glob(f"*/{CONFIG}")]
        if not runs or not (folder / OWN).is_dir() or (folder / SEARCH).exists():
            return False
        for recorded in filter(None, map(recorded_config, runs)):
            forms = recorded, replace(recorded, precision="auto")
            if not any(fingerprint(config) in self._configs for config in forms):
                return False
        return True


def combinations(axes: Mapping[str, Axis]) -> list[dict[str, str]]:
    """The seed comes last, so that the repeats of a setting stay together."""
    lists = {key: axis.texts for key, axis in axes.items() if isinstance(axis, Choices)}
    keys = sorted(lists, key=lambda key: key == "seed")
    rows = itertools.product(*(lists[key] for key in keys))
    return [dict(zip(keys, row, strict=True)) for row in rows]
