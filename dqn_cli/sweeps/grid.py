"""A job for every combination of the values."""

import itertools
from collections.abc import Callable, Mapping

from dqn_cli.experiments.sweep_grammar import Axis, Choices
from dqn_cli.experiments.sweep_requests import SweepRequest
from dqn_cli.sweeps.configs import Configs, fingerprint
from dqn_cli.sweeps.folder import adopt_runs, check_folder, check_job
from dqn_cli.sweeps.jobs import Job, Outcome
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
        env_ids = (config.env.id for _, config in unique.values())
        self.folder = request.out or default_folder(env_ids, request.axes, repr(sorted(unique)))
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
        return jobs

    def tell(self, outcome: Outcome) -> None:
        """A grid does not depend on its results."""


def combinations(axes: Mapping[str, Axis]) -> list[dict[str, str]]:
    """The seed comes last, so that the repeats of a setting stay together."""
    lists = {key: axis.texts for key, axis in axes.items() if isinstance(axis, Choices)}
    keys = sorted(lists, key=lambda key: key == "seed")
    rows = itertools.product(*(lists[key] for key in keys))
    return [dict(zip(keys, row, strict=True)) for row in rows]
