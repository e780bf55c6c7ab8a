"""The signs that a run has not learnt, each with what to try. docs/records.md lists more."""

import math
from collections.abc import Iterator, Mapping

from dqn_cli.training.progress import Extremes, Progress
from dqn_cli.training.settings import TrainConfig

HIGH_EPSILON = 0.35


def sick_signs(
    config: TrainConfig, progress: Progress, seen: Extremes, logged: Mapping[str, float]
) -> dict[str, str]:
    """`logged` holds the newest value of each of the run's curves."""
    if seen.lowest_reward == seen.highest_reward and seen.lowest_return >= seen.highest_return:
        return {
            "No reward": f"Every step paid {seen.highest_reward:g}, so there was nothing to learn "
            "from. Check the rewards, or try schedule.epsilon.hold_steps=20 and a longer run."
        }
    signs = dict(_of_scores(config, progress, seen))
    q_max, limit = logged.get("learn/q_max", -math.inf), _largest_value(config, seen)
    if q_max > limit:
        signs["Overestimates"] = (
            f"Q-values average {q_max:.4g}, beyond any possible return. Try a lower "
            "optimizer.learning_rate, agent.double=true or a longer schedule.target_period_steps."
        )
    if (epsilon := logged.get("schedule/epsilon", 0)) > HIGH_EPSILON:
        signs["Still exploring"] = (
            f"ε is {epsilon:.2g} at the end, so the agent has seldom seen where its own play "
            "leads. Lower schedule.epsilon.steps or .end, or train for longer."
        )
    return signs


def _of_scores(
    config: TrainConfig, progress: Progress, seen: Extremes
) -> Iterator[tuple[str, str]]:
    score, error = progress.train_return, progress.train_error
    if progress.eval and progress.eval["steps"] == progress.steps:
        score, error = progress.eval["mean_return"], progress.eval.get("error", 0)
    if score is None or progress.random_play is None:
        return
    random, random_error = progress.random_play["mean_return"], progress.random_play["error"]
    if seen.sure_return > random + 2 * random_error and (
        score + 2 * error - random < (seen.sure_return - random) / 2
    ):
        fix = "optimizer.learning_rate or a larger replay.capacity"
        if progress.best and progress.best["mean_return"] > score:
            fix += f", or take the checkpoint of step {progress.best['steps']:,} as RUN/best"
        yield "Collapse", f"Training once scored {seen.peak_return:.4g}. Try a lower {fix}."
    elif score - random <= math.hypot(error, random_error):
        longer = f"schedule.total_steps={5 * config.schedule.total_steps}"
        yield (
            "Not learnt",
            f"It plays no better than at random. Try {longer}, and check that the observation "
            "shows all that a good choice needs.",
        )


def _largest_value(config: TrainConfig, seen: Extremes) -> float:
    """This leaves a margin for the errors of a healthy network."""
    gamma, low, high = config.get("agent.gamma", 1), seen.lowest_reward, seen.highest_reward
    if gamma == 1 or low > high:
        return math.inf
    if config.get("agent.clip_rewards"):
        low, high = max(low, -1), min(high, 1)
    entropy = 3 * config.get("agent.munchausen_tau", 0)
    return float(max(high, (high + entropy) / (1 - gamma)) + 0.2 * max(high, -low) / (1 - gamma))
