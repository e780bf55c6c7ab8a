"""Which settings a resumed run can change."""

from dqn_cli.errors import UsageError
from dqn_cli.settings import flatten_config
from dqn_cli.training.settings import TrainConfig

# These cannot change what a run learns, so a report ignores them too.
NO_EFFECT = (
    "replay.placement",
    "env.workers",
    "checkpoint.",
    "eval.every_steps",
    "eval.episodes",
    "log.",
)
CHANGEABLE = (
    "schedule.total_steps",
    "schedule.max_minutes",
    "schedule.epsilon.",
    "optimizer.learning_rate",
    "optimizer.final_rate_share",
    "optimizer.anneal_steps",
    "precision",
    *NO_EFFECT,
)


def cannot_apply(key: str, value: object, old: object) -> UsageError:
    keys = ", ".join(f"{key}*" if key.endswith(".") else key for key in CHANGEABLE)
    return UsageError(
        f"{key}={value} cannot apply to a resumed run, which has {key}={old}. A resume can change "
        f"{keys}. For anything else, start a new run from these weights with init=."
    )


def check_resumable(old: TrainConfig, new: TrainConfig) -> None:
    before, after = _fixed_settings(old), _fixed_settings(new)
    # A key that only one of them has follows from a switch that both have, so that is named.
    for key in sorted(before | after, key=lambda key: key not in before or key not in after):
        if before.get(key) != after.get(key):
            raise cannot_apply(key, after.get(key), before.get(key))
    anneal_steps = new.get("optimizer.anneal_steps", 0)
    spent = anneal_steps <= old.schedule.total_steps < new.schedule.total_steps
    if spent and new.get("optimizer.final_rate_share") == 0:
        raise UsageError(
            f"The learning rate is 0 from optimizer.anneal_steps={anneal_steps} on, "
            "so a longer run would learn nothing more. Raise that, or optimizer.final_rate_share."
        )


def identity(config: TrainConfig) -> str:
    """Return what stays the same over all the resumes of a run."""
    return repr(sorted(_fixed_settings(config).items()))


def _fixed_settings(config: TrainConfig) -> dict[str, object]:
    flat = flatten_config(config.to_json()).items()
    return {key: value for key, value in flat if not key.startswith((*CHANGEABLE, "overrides"))}
