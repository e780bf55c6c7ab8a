"""A sweep's job: its config, its files, and what became of it."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from dqn_cli.errors import UsageError
from dqn_cli.records.run_folder import (
    CONFIG,
    locked,
    read_config,
    read_summary,
    write_config,
    write_summary,
)
from dqn_cli.records.sweep_definition import OWN
from dqn_cli.records.user_code import code_digest
from dqn_cli.training.progress import Progress
from dqn_cli.training.settings import TrainConfig

LOGS = "logs"  # In the sweep's folder, beside the jobs' folders.

Status = Literal["finished", "failed", "interrupted", "waiting"]


@dataclass(frozen=True, eq=False)
class Job:
    folder: Path
    point: dict[str, str]  # The values that tell it from the others.
    config: TrainConfig

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder.parent / LOGS / f"{self.name}.log"

    def own_file(self, suffix: str) -> Path:
        return self.folder.parent / OWN / f"{self.name}.{suffix}"

    def summary(self) -> dict[str, Any]:
        with suppress(OSError, UsageError):  # Resuming the job writes a sound one.
            return read_summary(self.folder)
        return {}

    def is_finished(self) -> bool:
        """A job that was resumed by hand has ended without its final evaluation."""
        summary = self.summary()
        evaluated_at = (summary.get("eval") or {}).get("steps")
        return summary.get("status") == "finished" and evaluated_at == summary["steps"]

    def ran_other_code(self) -> bool:
        """Whether the user's own code has been edited since some of its steps."""
        versions = self.summary().get("code")
        return bool(versions) and versions != [code_digest(self.config.to_json())]

    def post(self, progress: Progress) -> None:
        """Tell the sweep how far this job has come. A file reaches it from any node."""
        partial = self.own_file("partial")
        with suppress(OSError):  # If the disk is full, the run's own next save says so.
            partial.write_text(json.dumps(vars(progress)))
            partial.replace(self.own_file("json"))

    def posted(self) -> Progress | None:
        with suppress(OSError, ValueError, TypeError):
            return Progress(**json.loads(self.own_file("json").read_bytes()))
        return None

    def forget_post(self) -> None:
        self.own_file("json").unlink(missing_ok=True)

    def record_failure(self, error: str) -> None:
        """A job that crashed, or never began, could not tell `dqn report` that it failed."""
        with suppress(OSError, UsageError), locked(self.folder):
            if not (self.folder / CONFIG).exists():
                write_config(self.folder, self.config.to_json())
            summary = vars(Progress()) | self.summary()
            write_summary(self.folder, summary | {"status": "failed", "error": error})


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: Status
    error: str | None = None
    skipped: bool = False  # It had finished before this command began.


def recorded_config(folder: Path) -> TrainConfig | None:
    return TrainConfig.from_json(read_config(folder)) if (folder / CONFIG).exists() else None


def continued(config: TrainConfig, recorded: TrainConfig) -> TrainConfig:
    """`precision=auto` means whatever the first start chose."""
    return replace(config, precision=recorded.precision) if config.precision == "auto" else config
