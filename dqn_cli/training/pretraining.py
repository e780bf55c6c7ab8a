"""The curves of the updates that come before a run's first step, and the pace of its saves."""

from pathlib import Path
from typing import Any

from dqn_cli.records.events import EventLog
from dqn_cli.records.run_folder import PRETRAIN
from dqn_cli.training.settings import TrainConfig

MAX_LOG_PERIOD_UPDATES = 1000


class PretrainingLog:
    """It has a folder of its own, since TensorBoard takes the steps in one folder as one axis."""

    def __init__(self, config: TrainConfig, run: Path, updates: int) -> None:
        self._total = total = config.schedule.pretrain_updates
        self._log_period = min(max(total // 100, 1), MAX_LOG_PERIOD_UPDATES)
        usual_period = config.checkpoint.every_steps / config.schedule.steps_per_update
        self._save_period = min(usual_period, total / 10)
        self._saved_updates = updates
        (run / PRETRAIN).mkdir(exist_ok=True)
        self._events = EventLog(run / PRETRAIN, first_step=updates + 1)

    def next_point(self, updates: int) -> int:
        return min(updates + self._log_period - updates % self._log_period, self._total)

    def log(self, updates: int, metrics: dict[str, float]) -> None:
        self._events.scalars(updates, {f"{PRETRAIN}/{name}": x for name, x in metrics.items()})
        self._events.flush()

    def save_is_due(self, updates: int) -> bool:
        due = updates - self._saved_updates >= self._save_period or updates == self._total
        return due and self._save_period > 0

    def sync(self, updates: int) -> dict[str, Any]:
        """For a save: as `EventLog.sync`."""
        self._saved_updates = updates
        return self._events.sync()

    def close(self) -> None:
        self._events.close()
