"""Evaluate saved checkpoints, and log their returns to TensorBoard."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.protocols import Protocol, make_protocol
from dqn_cli.envs.taping import Keep
from dqn_cli.envs.worlds import World, can_list_states, read_world
from dqn_cli.errors import UsageError
from dqn_cli.records import trust
from dqn_cli.records.checkpoint import run_of
from dqn_cli.records.events import EventLog
from dqn_cli.records.run_folder import new_folder
from dqn_cli.records.video import make_video_folder
from dqn_cli.training.compile_cache import use_compile_cache
from dqn_cli.training.evaluation import evaluate
from dqn_cli.training.policy import open_policy, read_trained
from dqn_cli.training.q_table import describe_q_table, exact_returns, read_q_table
from dqn_cli.training.resumable import identity
from dqn_cli.training.settings import EvalConfig


class _Point(NamedTuple):
    path: Path
    steps: int
    protocol: Protocol
    world: World | None  # Where states are discrete.


def score_checkpoints(
    paths: Sequence[Path],
    config: EvalConfig,
    out: Path | None,
    video: Path | None,
    record: Path | None,
    show: Callable[[float, str], None],
    q_table: bool = False,
) -> list[dict[str, Any]]:
    """Return a result for each checkpoint, in the order of their runs and steps."""
    use_compile_cache()
    curves = _check_and_group(paths, config)
    if video:  # Refuse an environment that cannot render before anything is written.
        make_envs(curves[0][0].protocol.env, read_trained(paths[0]).spaces, 1, render=True).close()
        make_video_folder(video)
    results: list[dict[str, Any]] = []

    def on_step(over: int, episodes: int) -> None:
        which = f"checkpoint {len(results) + 1} of {len(paths)}, " if len(paths) > 1 else ""
        share = (len(results) + over / episodes) / len(paths)
        show(share, f"{which}{over} of {episodes} episodes over")

    with _recorded(curves[0][0], config.seed, record) as keep:
        for curve, logdir in zip(curves, _make_folders(curves, out), strict=True):
            with closing(EventLog(logdir)) as events:
                for point in curve:
                    result = _score(point, config.seed, video, keep, on_step, q_table)
                    _log(events, result)
                    results.append(result | {"logdir": str(logdir)})
    return results


@contextmanager
def _recorded(point: _Point, seed: int, folder: Path | None) -> Iterator[Keep | None]:
    if not folder:
        yield None
        return
    from dqn_cli.records.recordings import new_recording  # Only a recording waits for Minari.

    protocol, spaces = point.protocol, read_trained(point.path).spaces
    player = {
        "kind": "agent",
        "checkpoint": str(point.path),
        "steps": point.steps,
        "protocol": protocol.label,
        "epsilon": protocol.epsilon,
        "seed": seed,
    }
    with new_recording(folder, protocol.env, spaces, player) as recording:
        yield recording.add


def _check_and_group(paths: Sequence[Path], config: EvalConfig) -> list[list[_Point]]:
    """Open every checkpoint before playing any, and make a curve of each run's."""
    curves: dict[tuple[Path, str], list[_Point]] = {}
    for path in paths:
        trained = read_trained(path)
        trust.require(trained.config.to_json(), path, config.trust)
        curve = curves.setdefault((run_of(path), identity(trained.config)), [])
        name, env = config.protocol or trained.config.eval.protocol, trained.config.env
        if curve:
            protocol, world = curve[0].protocol, curve[0].world
        else:
            protocol = make_protocol(name, env, config.episodes, config.epsilon, config.max_steps)
            world = read_world(env, trained.spaces) if can_list_states(trained.spaces) else None
        curve.append(_Point(path, trained.steps, protocol, world))
    return [sorted(curve, key=lambda point: point.steps) for curve in curves.values()]


def _make_folders(curves: list[list[_Point]], out: Path | None) -> list[Path]:
    """Each evaluation logs to a new folder, so that no curve doubles back over an earlier one."""
    try:
        return [
            new_folder(out or run_of(first.path) / "eval", first.protocol.label)
            for first, *_ in curves
        ]
    except OSError as error:
        raise UsageError(
            f"Cannot write to {error.filename}: {error.strerror}. Choose another place with out=."
        ) from error


def _score(
    point: _Point,
    seed: int,
    video: Path | None,
    keep: Keep | None,
    on_step: Callable[[int, int], None],
    q_table: bool,
) -> dict[str, Any]:
    protocol, env, trained = point.protocol, point.protocol.env, read_trained(point.path)
    policy = open_policy(trained, trusted=True)  # Checked with all the others.
    scores = evaluate(policy, protocol, seed, video, on_step, keep)
    result: dict[str, Any] = {
        "checkpoint": str(point.path),
        "steps": point.steps,
        "env": env.id,
        "protocol": protocol.label,
        "epsilon": protocol.epsilon,
        "max_steps": protocol.max_steps,
        "seed": seed,
        "mean_return": scores.mean_return,
        "std_return": scores.std_return,
        "human_normalised": human_normalised(env.id, scores.mean_return) if env.atari else None,
    }
    result |= exact_returns(policy, trained, point.world, protocol) | asdict(scores)
    if q_table and point.world:
        result["q_table"] = describe_q_table(read_q_table(policy, trained, point.world), trained)
    return result


def _log(events: EventLog, result: dict[str, Any]) -> None:
    steps, prefix = result["steps"], f"eval/{result['protocol']}"
    for score, length in zip(result["returns"], result["lengths"], strict=True):
        events.scalars(steps, {f"{prefix}/return": score, f"{prefix}/length": length})
    names = ("mean_return", "std_return", "human_normalised", "exact_return")
    events.scalars(steps, {f"{prefix}/{n}": result[n] for n in names if result[n] is not None})
    events.flush()
