"""Play the episodes by which a run judges itself."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import Any

from dqn_cli.envs.protocols import Protocol
from dqn_cli.seeds import global_randomness_kept
from dqn_cli.training.evaluation import evaluate
from dqn_cli.training.plan import Plan
from dqn_cli.training.policy import make_policy
from dqn_cli.training.progress import Abandoned, standard_error

ROUND_SEEDS = 2**32  # Apart, so that no round plays the episodes of another.
UNASKED_SHARE = 0.1  # Of the episodes that training played: the most for a score nobody asked for.


class Judge:
    def __init__(self, plan: Plan, protocol: Protocol, interrupted: Callable[[], bool]) -> None:
        self._plan, self._protocol, self._interrupted = plan, protocol, interrupted

    def episodes(self, training_episodes: int) -> int:
        wanted = self._plan.config.eval
        if wanted.every_steps or wanted.episodes or self._plan.evaluate_at_end:
            return self._protocol.episodes
        return self._unasked(training_episodes)

    def score(self, weights: Any, training_episodes: int) -> dict[str, Any]:
        returns = self.play(weights, 0, self.episodes(training_episodes))
        return _described(returns) | {"episodes": len(returns), "protocol": self._protocol.label}

    def random_play(self, weights: Any, training_episodes: int) -> dict[str, float]:
        return _described(self.play(weights, 0, self._unasked(training_episodes), epsilon=1.0))

    def play(self, weights: Any, round: int, episodes: int, **changes: Any) -> list[float]:
        """Raise `Abandoned` if a signal comes meanwhile."""

        def give_way(*_: int) -> None:
            if self._interrupted():
                raise Abandoned

        config, protocol = self._plan.config, replace(self._protocol, episodes=episodes, **changes)
        with global_randomness_kept():
            give_way()
            policy = make_policy(config, self._plan.spaces, weights)
            seed = config.seed + round * ROUND_SEEDS
            return evaluate(policy, protocol, seed, on_step=give_way, selecting=True).returns

    def _unasked(self, training_episodes: int) -> int:
        return max(1, min(self._protocol.episodes, int(UNASKED_SHARE * training_episodes)))


def _described(returns: list[float]) -> dict[str, Any]:
    return {"mean_return": fmean(returns), "error": standard_error(returns)}
