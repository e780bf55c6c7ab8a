"""Settings that are fine alone and make no sense together."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dqn_cli.errors import UsageError

if TYPE_CHECKING:
    from dqn_cli.training.settings import TrainConfig


def check_combination(config: "TrainConfig") -> None:
    agent, network, replay, schedule = config.agent, config.network, config.replay, config.schedule
    rollout = agent.learner == "rollout"
    pqn = "PQN learns one value from each fresh rollout, with no replay or target network, so"
    refusals = [
        (
            replay.capacity < min(replay.batch_size, schedule.total_steps) and not rollout,
            f"replay.capacity={replay.capacity} cannot fill one batch of {replay.batch_size}. "
            "Raise it, or lower replay.batch_size.",
        ),
        (
            agent.double and agent.munchausen,
            "agent.double decouples a choice of the best action, and agent.munchausen averages "
            "over actions instead of choosing. Turn one of them off.",
        ),
        (rollout and agent.double, f"{pqn} agent.double has no second network. Turn it off."),
        (rollout and replay.prioritized, f"{pqn} it has no priorities. Pass replay=uniform."),
        (rollout and agent.munchausen, f"{pqn} agent.munchausen cannot apply. Turn it off."),
        (rollout and agent.n_step > 1, f"{pqn} agent.trace_decay takes agent.n_step's place."),
        (
            rollout and schedule.target_period_steps > 0,
            f"{pqn} schedule.target_period_steps must be 0.",
        ),
        (
            rollout and network.distribution != "none",
            f"{pqn} it has no target for network.distribution. Try preset=c51, qr or iqn.",
        ),
        (rollout and network.heads > 1, f"{pqn} network.heads would all learn alike. Pass 1."),
        (rollout and network.lstm > 0, f"{pqn} network.lstm has no sequences. Try preset=drqn."),
    ]
    for refused, reason in refusals:
        if refused:
            raise UsageError(reason)


def check_in_use(config: "TrainConfig", typed: Iterable[str]) -> None:
    """Refuse a key that the user typed and that would be silently ignored."""
    agent, network, replay = config.agent, config.network, config.replay
    distribution, rollout = network.distribution, agent.learner == "rollout"
    quantiles = distribution in ("quantile", "implicit")
    needs = {
        ("replay.priority_", "replay.importance_"): (replay.prioritized, "replay=prioritized"),
        ("replay.sequence_steps", "replay.burn_in_steps"): (network.lstm, "network.lstm above 0"),
        ("replay.capacity",): (not rollout, "a replay, which PQN does not have"),
        ("network.v_m",): (distribution == "categorical", "network.distribution=categorical"),
        ("network.atoms",): (distribution != "none", "a network.distribution"),
        ("network.noise_scale",): (network.noisy, "network.noisy=true"),
        ("network.two_streams",): (network.dueling, "network.dueling=true"),
        ("network.kwargs",): (network.module, "a network.module"),
        ("network.contrast_gain",): (network.convolutional, "a network with convolutions"),
        ("network.impala_pool", "network.spectral_norm"): (network.impala, "network=impala"),
        ("agent.munchausen_",): (agent.munchausen, "agent.munchausen=true"),
        ("agent.bootstrap_share",): (network.heads > 1, "network.heads above 1"),
        ("agent.trace_decay",): (rollout, "preset=pqn"),
        ("agent.loss",): (distribution == "none", "network.distribution=none"),
        ("agent.huber_delta",): (
            quantiles or (distribution == "none" and agent.loss == "huber"),
            "agent.loss=huber, or quantiles",
        ),
        ("agent.target_tau",): (config.schedule.target_period_steps, "a target network"),
    }
    for key in typed:
        for prefixes, (met, need) in needs.items():
            if key.startswith(prefixes) and not met:
                raise UsageError(f"{key} would have no effect here. It needs {need}.")
