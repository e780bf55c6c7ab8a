"""From `dqn train -m`'s words to what the sweep varies, and how it is to run."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import parse_value
from dqn_cli.experiments.config_files import config_dir_of
from dqn_cli.experiments.overrides import as_path, leaf_keys
from dqn_cli.experiments.slurm_settings import PREFIX, SlurmSettings, slurm_settings
from dqn_cli.experiments.sweep_grammar import MAX_JOBS, Axis, Choices, Interval, read_axis
from dqn_cli.experiments.train_jobs import sweep_folder
from dqn_cli.experiments.train_keys import RUN_DIR, SWEEP_DIR, TrainOptions, split_train_words
from dqn_cli.settings import PositiveCount, check, settings

FLAGS = ("-m", "--multirun")
LAUNCHER, SWEEPER = "hydra/launcher", "hydra/sweeper"
HYDRA_NAMES = {
    SWEEP_DIR: "out",
    RUN_DIR: "out",
    "hydra.launcher.n_jobs": "parallel",
    "hydra.sweeper.n_jobs": "parallel",
    "hydra.sweeper.n_trials": "trials",
}
FOLDER_SOURCES = {"experiment", "config", "config_dir", "config_name"}  # Of hydra.sweep.dir.
LOCAL_LAUNCHERS = ("basic", "joblib", "submitit_local")  # Ours stands in for all of these.


@settings
class SweepOptions(TrainOptions):
    parallel: PositiveCount | None = None  # None is as many jobs as fit.
    trials: PositiveCount | None = None  # None is a grid.


@dataclass(frozen=True)
class SweepRequest:
    fixed: dict[str, str]
    axes: dict[str, Axis]
    out: Path | None
    options: SweepOptions
    slurm: SlurmSettings | None

    def words(self, point: Mapping[str, str]) -> list[str]:
        """Return the words of the single run at one point of the sweep."""
        texts = self.fixed | dict(point) | ({"trust": "true"} if self.options.trust else {})
        return [f"{key}={text}" for key, text in texts.items()]


def sweep_request(words: Sequence[str]) -> SweepRequest:
    texts = _split(words)
    if "resume" in texts:
        raise UsageError("resume= continues one run. To continue a sweep, repeat its command.")
    out_text, sweeper = texts.pop("out", None), texts.pop(SWEEPER, "basic")
    typed = {
        key: parse_value(key, texts.pop(key)) for key in leaf_keys(SweepOptions) & texts.keys()
    }
    options, slurm = check(SweepOptions, typed), _launcher(texts)
    if options.cfg:
        raise UsageError("--cfg job prints one run's config. With -m, pass dry_run=true.")
    fixed, axes = {}, {}
    for key, text in texts.items():
        axis = read_axis(key, text, config_dir_of(texts))
        if isinstance(axis, Choices) and len(axis.texts) == 1:
            fixed[key] = axis.texts[0]
        else:
            axes[key] = axis
    if sweeper not in ("basic", "optuna"):
        raise UsageError(f"{SWEEPER}={sweeper} is unknown. Leave it out; trials=N makes a search.")
    if not options.trials:
        _check_grid(axes, sweeper)
    if not out_text:
        files = {key: fixed[key] for key in fixed.keys() & FOLDER_SOURCES}
        files |= {"trust": str(options.trust)}
        out_text = sweep_folder([f"{key}={text}" for key, text in files.items()])
    for key in axes:
        if f"${{{key}}}" in (out_text or ""):
            raise UsageError(
                f"out={out_text} is the folder of the whole sweep, in which {key} varies. Leave "
                f"${{{key}}} out: each job's folder is named after its values."
            )
    out = as_path(out_text, {"seed": 0} | fixed)
    return SweepRequest(fixed, axes, out, options, slurm)


def asks_for_sweep(words: Sequence[str]) -> bool:
    """Tell whether words that a single run has refused would mean something with -m."""
    with suppress(UsageError):
        request = sweep_request(words)
        return bool(request.axes or request.slurm or request.options.parallel)
    return False


def _split(words: Sequence[str]) -> dict[str, str]:
    parts = [word.lstrip("+").partition("=") for word in words if word not in FLAGS]
    parts = [(HYDRA_NAMES.get(key, key), equals, text) for key, equals, text in parts]
    launcher_keys = [key for key, *_ in parts if key.startswith(PREFIX)]
    keys = (*leaf_keys(SweepOptions), LAUNCHER, SWEEPER, *launcher_keys)
    return split_train_words(["".join(part) for part in parts], *keys)


def _launcher(texts: dict[str, str]) -> SlurmSettings | None:
    """Take the launcher's keys out of `texts`."""
    name = texts.pop(LAUNCHER, "basic")
    own = {key: texts.pop(key) for key in list(texts) if key.startswith(PREFIX)}
    if name == "submitit_slurm":
        return slurm_settings(own)
    if name not in LOCAL_LAUNCHERS:
        raise UsageError(
            f"{LAUNCHER}={name} is unknown. Pass submitit_slurm, or leave it out to run here."
        )
    if own:
        raise UsageError(f"{next(iter(own))} needs {LAUNCHER}=submitit_slurm.")
    return None


def _check_grid(axes: Mapping[str, Axis], sweeper: str) -> None:
    if sweeper == "optuna" or any(isinstance(axis, Interval) for axis in axes.values()):
        raise UsageError("A search needs to know how many settings to try. Add trials=20, say.")
    count = math.prod(len(axis.texts) for axis in axes.values() if isinstance(axis, Choices))
    if count > MAX_JOBS:
        raise UsageError(
            f"This grid has {count:,} jobs, and the most is {MAX_JOBS:,}. Vary less, or search "
            "it with trials=N."
        )
