"""Settings that are fine alone and make no sense together."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dqn_cli.envs.spaces import Spaces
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
    if agent.learner not in ("replay", "rollout"):
        _check_no_q_learner_parts(config)


def _check_no_q_learner_parts(config: "TrainConfig") -> None:
    agent, network = config.agent, config.network
    parts = {
        "agent.double": agent.double,
        "agent.munchausen": agent.munchausen,
        "network.dueling": network.dueling,
        "network.noisy": network.noisy,
        "network.distribution": network.distribution != "none",
        "network.heads": network.heads > 1,
        "network.prior_scale": network.prior_scale,
        "network.lstm": network.lstm,
    }
    for key in filter(parts.__getitem__, parts):
        raise UsageError(
            f"{key} is a part of the Q-network's learner, which preset={config.preset} does not "
            "use. Leave it out."
        )


def check_spaces(config: "TrainConfig", spaces: Spaces) -> None:
    """Refuse an agent that does not suit the environment."""
    env, agent = config.env, config.agent
    if spaces.continuous and not agent.continuous:
        raise UsageError(
            f"{env.id} has continuous actions, and preset={config.preset} compares every action. "
            "Pass preset=td3, or env.discretize=5."
        )
    if agent.continuous and not spaces.continuous:
        raise UsageError(
            f"preset={config.preset} is for continuous actions, and {env.id} has discrete ones"
            f"{' after env.discretize' * bool(env.discretize)}. Leave out preset=."
        )
    config.network.check_input(spaces.blank)
    if agent.learner == "lqr":
        if spaces.blank.image is not None:
            raise UsageError(
                f"preset=lqr models a vector, and {env.id} has images. Try preset=td3."
            )
        states, actions = spaces.blank.vector.shape[1], len(spaces.actions.middle)
        for key, size in {"goal": states, "state_cost": states, "action_cost": actions}.items():
            value = getattr(agent.lqr, key, None)
            if isinstance(value, tuple) and len(value) != size:
                raise UsageError(
                    f"agent.lqr.{key} has {len(value)} numbers, and {env.id} needs {size}. Pass "
                    "that many, or one number for all."
                )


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
        ("agent.actor.", "network.action_layer"): (
            agent.learner == "actor_critic",
            "preset=td3 or ddpg",
        ),
        ("agent.lqr.",): (agent.learner == "lqr", "preset=lqr"),
        ("network.", "optimizer.", "agent.gamma", "agent.n_step", "replay.batch_size"): (
            agent.learner != "lqr",
            "a preset with a network, which lqr is not",
        ),
        ("schedule.action_noise.",): (agent.continuous, "continuous actions"),
        ("schedule.epsilon.", "schedule.temperature."): (
            not agent.continuous,
            "discrete actions. Continuous ones explore by schedule.action_noise",
        ),
        ("agent.target_tau",): (config.schedule.target_period_steps, "a target network"),
    }
    for key in typed:
        for prefixes, (met, need) in needs.items():
            if key.startswith(prefixes) and not met:
                raise UsageError(f"{key} would have no effect here. It needs {need}.")
