"""Which settings a resumed run can change."""

from dqn_cli.errors import UsageError
from dqn_cli.settings import flatten_config
from dqn_cli.training.settings import TrainConfig

CHANGEABLE = (
    "schedule.total_steps",
    "schedule.max_minutes",
    "schedule.epsilon.",
    "optimizer.learning_rate",
    "optimizer.final_rate_share",
    "optimizer.anneal_steps",
    "precision",
    "replay.placement",
    "env.workers",
    "checkpoint.",
    "eval.every_steps",
    "eval.episodes",
    "log.",
    "overrides",
)


def cannot_apply(key: str, value: object, old: object) -> UsageError:
    keys = ", ".join(key + "*" * key.endswith(".") for key in CHANGEABLE)
    return UsageError(
        f"{key}={value} cannot apply to a resumed run, which has {key}={old}. A resume can change "
        f"{keys}. For anything else, start a new run from these weights with init=."
    )


def check_resumable(old: TrainConfig, new: TrainConfig) -> None:
    before, after = flatten_config(old.to_json()), flatten_config(new.to_json())
    for key in before | after:
        if before.get(key) != after.get(key) and not key.startswith(CHANGEABLE):
            raise cannot_apply(key, after.get(key), before.get(key))
    spent = new.optimizer.anneal_steps <= old.schedule.total_steps < new.schedule.total_steps
    if spent and new.optimizer.final_rate_share == 0:
        raise UsageError(
            f"The learning rate is 0 from optimizer.anneal_steps={new.optimizer.anneal_steps} on, "
            "so a longer run would learn nothing more. Raise that, or optimizer.final_rate_share."
        )


def identity(config: TrainConfig) -> str:
    """Return what stays the same over all the resumes of a run."""
    flat = flatten_config(config.to_json()).items()
    return repr([(key, value) for key, value in flat if not key.startswith(CHANGEABLE)])
