"""A search: Optuna proposes a setting, its repeats run, and their mean evaluation scores it.

This uses ask and tell, since Hydra's sweeper needs an Optuna that is several versions old.
"""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.errors import UsageError
from dqn_cli.experiments.sweep_requests import SweepRequest
from dqn_cli.records.atomic import write_atomically
from dqn_cli.sweeps.configs import Configs, fingerprint
from dqn_cli.sweeps.folder import check_folder, check_job
from dqn_cli.sweeps.jobs import OWN, Job, Outcome
from dqn_cli.sweeps.names import default_folder, job_name
from dqn_cli.sweeps.search_space import SearchSpace, check_comparable
from dqn_cli.training.settings import TrainConfig

JOURNAL, STUDY = "optuna.journal", "dqn"
DEFINITION = f"{OWN}/search"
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
        self._definition = json.dumps([request.axes, [fingerprint(config) for config in configs]])
        self.folder = request.out or default_folder(self._env_ids, request.axes, self._definition)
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
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        write_atomically(self.folder / DEFINITION, self._definition.encode())
        # Unlike SQLite, a journal is safe on the network file system of a cluster.
        storage = JournalStorage(JournalFileBackend(str(self.folder / JOURNAL)))
        return optuna.create_study(
            storage=storage, study_name=STUDY, direction="maximize", load_if_exists=True
        )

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

    def _check_folder(self) -> None:
        check_folder(self.folder)
        path = self.folder / DEFINITION
        if path.exists() and path.read_text() != self._definition:
            raise UsageError(
                f"{self.folder} holds a search with other settings, whose scores would mislead "
                "this one. Only trials= and the launcher may change. Repeat the first command, or "
                "choose another folder with out=."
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
        if not self._is_whole(trial):
            self._fail(trial.number, "The search was killed while it chose this trial's values.")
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
