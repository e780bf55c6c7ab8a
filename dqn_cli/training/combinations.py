"""Settings that are fine alone and make no sense together."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from dqn_cli.envs.actions import is_continuous, leaf_spaces
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError

if TYPE_CHECKING:
    from dqn_cli.training.settings import TrainConfig

MAX_TABLE_STATES, MAX_MODEL_COUNTS = 1_000_000, 200_000_000
NETWORK_KEYS = (
    *("network.hidden", "network.convolutions", "network.module", "network.init"),
    *("network.layer_norm", "network.standardize", "network.action_input", "agent.n_step"),
    *("agent.loss", "schedule.target_period_steps", "schedule.temperature.", "replay.prioritized"),
)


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
            replay.consecutive and (replay.prioritized or schedule.steps_per_round > 1),
            "replay=none learns from each step as it comes, so it has no priorities, and "
            "schedule.steps_per_round must be 1.",
        ),
        (
            agent.learner == "table"
            and (not replay.consecutive, replay.batch_size, schedule.steps_per_update) != (0, 1, 1),
            f"preset={config.preset} updates its table once for each step, with no replay. Leave "
            "out replay, replay.batch_size and schedule.steps_per_update, or try preset=dyna.",
        ),
        (
            agent.learner == "table" and config.optimizer.learning_rate > 1,
            "optimizer.learning_rate is a table's step size, and must be 1 or less.",
        ),
        (
            agent.learner == "fitted" and network.features == "none",
            "preset=fitted_vi needs network.features: tiles, fourier or radial.",
        ),
        (
            config.demos
            and (agent.learner not in ("replay", "actor_critic") or replay.consecutive),
            f"demos= go into a replay, and preset={config.preset} learns from none here. Try "
            "preset=dqfd.",
        ),
        (
            config.demos and replay.batch_size < 2,
            "demos= take a share of each batch. Make it larger.",
        ),
        (
            not config.demos and (schedule.pretrain_updates or agent.demo_margin),
            f"preset={config.preset} is set to learn from demonstrations. Pass demos=PATH, which "
            "dqn play or dqn eval record= can make, or schedule.pretrain_updates=0 "
            "agent.demo_margin=0 to go without.",
        ),
        (
            config.optimizer.final_rate_share == 0
            and config.optimizer.anneal_steps <= schedule.warmup_steps,
            "The learning rate would be 0 before the first update. Raise optimizer.anneal_steps.",
        ),
        (rollout and replay.consecutive, f"{pqn} replay=none changes nothing. Leave it out."),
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
        "network.action_input": network.action_input,
        "network.features": network.features != "none" and agent.learner != "fitted",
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
    if env.discretize and not any(map(is_continuous, leaf_spaces(spaces.action))):
        raise UsageError(f"env.discretize is for continuous actions, and {env.id} has none.")
    config.network.check_input(spaces.blank)
    if agent.learner in ("table", "planner") and (spaces.states or math.inf) > MAX_TABLE_STATES:
        raise UsageError(
            f"preset={config.preset} keeps a row for each of up to {MAX_TABLE_STATES:,} discrete "
            f"states, and {env.id} observes {spaces.observation}. Try preset=linear or fast."
        )
    counting = agent.learner == "planner" or (agent.table and agent.table.imagined_updates)
    if counting and (spaces.states or 0) ** 2 * spaces.actions.count > MAX_MODEL_COUNTS:
        raise UsageError(
            f"preset={config.preset} counts every step from any state to any other, and "
            f"{env.id} has too many states for that ({spaces.states:,}). Try preset=tabular."
        )
    if agent.learner == "fitted" and config.network.feature_count(spaces.blank.vector.size) > 5000:
        raise UsageError(
            "preset=fitted_vi solves for all its weights at once, and takes up to 5,000 features. "
            "Lower network.feature_size."
        )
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
    descends = agent.learner in ("replay", "rollout", "actor_critic")
    needs = {
        ("replay.priority_", "replay.importance_"): (replay.prioritized, "replay=prioritized"),
        ("replay.sequence_steps", "replay.burn_in_steps"): (network.lstm, "network.lstm above 0"),
        ("replay.capacity",): (not rollout, "a replay, which PQN does not have"),
        ("network.v_m",): (distribution == "categorical", "network.distribution=categorical"),
        ("network.atoms",): (distribution != "none", "a network.distribution"),
        ("network.noise_scale",): (network.noisy, "network.noisy=true"),
        ("network.two_streams",): (network.dueling, "network.dueling=true"),
        ("network.kwargs",): (network.module, "a network.module"),
        ("network.padding",): (network.convolutions, "network.convolutions"),
        ("agent.clip_weighted_error",): (
            agent.learner == "replay" and distribution == "none" and agent.loss == "huber",
            "agent.loss=huber",
        ),
        ("network.contrast_gain",): (network.convolutional, "a network with convolutions"),
        ("network.impala_pool", "network.spectral_norm"): (network.impala, "network=impala"),
        ("agent.munchausen_tau", "agent.munchausen_alpha"): (
            agent.munchausen,
            "agent.munchausen=true",
        ),
        ("agent.munchausen_online",): (
            agent.munchausen or not agent.munchausen_online,
            "agent.munchausen=true",
        ),
        ("agent.average_steps", "agent.n_step_anneal_steps"): (
            agent.learner == "replay" or not (agent.average_steps or agent.n_step_anneal_steps),
            "a Q-network with a replay",
        ),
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
        ("agent.table.",): (agent.learner in ("table", "planner"), "a preset with a table"),
        ("agent.table.bonus",): (agent.learner == "planner", "preset=value_iteration"),
        ("agent.table.visit_", "agent.table.imagined_"): (
            agent.learner == "table",
            "preset=tabular or dyna",
        ),
        ("replay.demo_", "agent.demo_margin_"): (config.demos, "demos=PATH"),
        ("agent.demo_",): (agent.learner == "replay", "discrete actions"),
        ("agent.model.",): (agent.learner == "fitted", "preset=fitted_vi"),
        ("network.feature_size",): (network.features != "none", "network.features"),
        NETWORK_KEYS: (descends, "a preset with a network, such as preset=fast"),
        ("network.feature",): (descends or agent.learner == "fitted", "preset=linear or fitted_vi"),
        ("optimizer.",): (descends or agent.learner == "table", "a preset that has a step size"),
        ("agent.gamma",): (agent.learner != "lqr", "a preset that learns from rewards"),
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
