"""A search: Optuna proposes a setting, its repeats run, and their mean evaluation scores it.

This uses ask and tell, since Hydra's sweeper needs an Optuna that is several versions old.
"""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.errors import UsageError
from dqn_cli.experiments.sweep_requests import SweepRequest
from dqn_cli.records.sweep_definition import SEARCH, Definition, read_definition, write_definition
from dqn_cli.records.user_code import code_digest
from dqn_cli.sweeps.configs import Configs, fingerprint, stored_fingerprints
from dqn_cli.sweeps.folder import check_folder, check_job, find_folder
from dqn_cli.sweeps.jobs import Job, Outcome
from dqn_cli.sweeps.names import default_folder, job_name
from dqn_cli.sweeps.search_space import SearchSpace, check_comparable
from dqn_cli.sweeps.study import open_study
from dqn_cli.training.settings import TrainConfig

RANDOM_TRIALS = 10  # Optuna's own number, which a short search cannot afford.


class Search:
    """Making one checks configs from all over the space, and writes nothing."""

    def __init__(self, request: SweepRequest, show: Callable[[float, str], None]) -> None:
        assert request.options.trials
        self._budget, self._space = request.options.trials, SearchSpace(request.axes)
        self._configs = Configs(request)
        points = self._sample_points()
        configs = []
        for number, point in enumerate(points):
            show(number / len(points), f"checking setting {number + 1} of {len(points)}")
            configs.append(self._check(point))
        check_comparable(configs)
        self._env_ids = list(dict.fromkeys(config.env.id for config in configs))
        self._fingerprints = [fingerprint(config) for config in configs]
        axes, stored = json.loads(json.dumps(request.axes)), [one.to_json() for one in configs]
        self._definition = Definition(axes, stored, list(map(code_digest, stored)))
        default = default_folder(self._env_ids, axes, json.dumps([axes, self._fingerprints]))
        self.folder = request.out or find_folder(default, self._is_in)
        self._check_folder()
        self.samples = [Job(self.folder, *pair) for pair in zip(points, configs, strict=True)]
        self.size = self._budget * len(self._space.repeats)
        self.jobs: list[Job] = []
        self._trials: dict[int, dict[Job, Outcome | None]] = {}

    @property
    def measure(self) -> str:
        return "human-normalised score" if len(self._env_ids) > 1 else "evaluation return"

    def take(self) -> list[Job]:
        """Return the jobs of the next trial. Those of an earlier command come first."""
        while (number := len(self._trials)) < self._budget:
            known = self._study.get_trials(deepcopy=False)
            trial = known[number] if number < len(known) else self._ask(number)
            jobs = self._jobs_of(trial)
            self._trials[number] = dict.fromkeys(jobs)
            self.jobs += jobs
            self.size -= len(self._space.repeats) - len(jobs)
            if jobs:
                return jobs
        return []

    def tell(self, outcome: Outcome) -> None:
        self._check_code(self._definition.code)
        if outcome.status == "finished":
            _check_job_code(outcome.job)
        number = int(outcome.job.point["trial"])
        outcomes = self._trials[number]
        outcomes[outcome.job] = outcome
        statuses = {each and each.status for each in outcomes.values()}
        if statuses == {"finished"}:
            self._study.tell(number, self._score(list(outcomes)), skip_if_finished=True)
        elif statuses <= {"finished", "failed"}:
            job = next(job for job, each in outcomes.items() if each and each.error)
            self._fail(number, f"{job.name} failed")

    def trials(self) -> list[dict[str, Any]]:
        """The best comes first."""
        errors = self._study.user_attrs
        rows = [
            {
                "trial": trial.number,
                "status": {TrialState.COMPLETE: "finished", TrialState.FAIL: "failed"}.get(
                    trial.state, "interrupted"
                ),
                "score": trial.value,
                "overrides": self._space.point(trial.params) if self._is_whole(trial) else {},
                "error": errors.get(f"error {trial.number}"),
            }
            for trial in self._study.trials
        ]
        return sorted(rows, key=lambda row: (row["score"] is None, -(row["score"] or 0)))

    @cached_property
    def _study(self) -> optuna.Study:
        write_definition(self.folder / SEARCH, self._definition)
        return open_study(self.folder, self._space.axes.keys())

    def _sample_points(self) -> list[dict[str, str]]:
        first, *others = self._space.landmarks()
        repeats = self._space.repeats
        return [first | repeat for repeat in repeats] + [point | repeats[0] for point in others]

    def _check(self, point: dict[str, str]) -> TrainConfig:
        try:
            return self._configs.at(point)
        except UsageError as error:
            hint = " For whole numbers, write int(interval(1,5))." * ("integer" in str(error))
            raise UsageError(f"{error}{hint}") from error

    def _is_in(self, folder: Path) -> bool:
        if not (folder / SEARCH).exists():
            return False
        stored = read_definition(folder / SEARCH)
        same_axes = list(stored.axes.items()) == list(self._definition.axes.items())
        return same_axes and stored_fingerprints(stored) == self._fingerprints

    def _check_folder(self) -> None:
        check_folder(self.folder)
        if not (self.folder / SEARCH).exists():
            return
        if not self._is_in(self.folder):
            raise UsageError(
                f"{self.folder} holds a search with other settings, whose scores would mislead "
                "this one. Only trials= and the launcher may change. Repeat the first command, or "
                "choose another folder with out=."
            )
        self._check_code(read_definition(self.folder / SEARCH).code)

    def _check_code(self, first: list[str | None] | None) -> None:
        if first is not None and first != list(map(code_digest, self._definition.configs)):
            raise UsageError(
                f"Your code, or a file that it is given, has changed since the search in "
                f"{self.folder} began, so its scores would mislead. Undo the change and repeat the "
                "command, or start a new search in another folder with out=."
            )

    def _ask(self, number: int) -> FrozenTrial:
        # With one seed for all, a resumed search would draw its first proposals again.
        self._study.sampler = optuna.samplers.TPESampler(
            seed=number, n_startup_trials=min(RANDOM_TRIALS, max(3, self._budget // 3))
        )
        self._study.ask(self._space.distributions)
        return self._study.get_trials(deepcopy=False)[number]

    def _is_whole(self, trial: FrozenTrial) -> bool:
        return trial.params.keys() == self._space.axes.keys()

    def _jobs_of(self, trial: FrozenTrial) -> list[Job]:
        if trial.state == TrialState.FAIL:  # Optuna cannot reopen it, so a retry is in vain.
            return []
        points = [self._space.point(trial.params) | repeat for repeat in self._space.repeats]
        try:
            configs = [self._configs.at(point) for point in points]
        except UsageError as error:  # Values that are each fine may not go together.
            self._fail(trial.number, str(error))
            return []
        jobs: dict[str, Job] = {}
        taken: set[str] = set()
        for point, config in zip(points, configs, strict=True):
            point = {"trial": f"{trial.number:03}"} | point
            job = Job(self.folder / job_name(point, config.seed, taken), point, config)
            check_job(jobs.setdefault(fingerprint(config), job))
        return list(jobs.values())

    def _fail(self, number: int, error: str) -> None:
        self._study.set_user_attr(f"error {number}", error)
        self._study.tell(number, state=TrialState.FAIL, skip_if_finished=True)

    def _score(self, jobs: Sequence[Job]) -> float:
        returns = [(job.config.env.id, job.summary()["eval"]["mean_return"]) for job in jobs]
        if len(self._env_ids) == 1:
            return fmean(mean for _, mean in returns)
        return fmean(human_normalised(env_id, mean) or 0 for env_id, mean in returns)


def _check_job_code(job: Job) -> None:
    """The change may have been undone since the job ran."""
    if set(job.summary().get("code", [])) - {code_digest(job.config.to_json())}:
        raise UsageError(
            f"{job.folder} was trained under other code than the rest of the search, so its score "
            "would mislead. Delete that folder, and repeat the command."
        )
