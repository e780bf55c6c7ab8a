"""Evaluate saved checkpoints, and log their returns to TensorBoard."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.protocols import Protocol, make_protocol
from dqn_cli.envs.taping import Keep
from dqn_cli.envs.worlds import World, can_list_states, read_world
from dqn_cli.records import trust
from dqn_cli.records.checkpoint import run_of
from dqn_cli.records.events import EventLog
from dqn_cli.records.outputs import writing
from dqn_cli.records.run_folder import new_folder
from dqn_cli.training.compile_cache import use_compile_cache
from dqn_cli.training.evaluation import evaluate
from dqn_cli.training.policy import Trained, open_policy, read_trained
from dqn_cli.training.q_table import describe_q_table, exact_returns, read_q_table
from dqn_cli.training.resumable import identity
from dqn_cli.training.settings import EvalConfig

HELD_BYTES = 2**29  # Of weights that wait for their turn. Any more are read again when it comes.


class _Point(NamedTuple):
    trained: Trained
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
    first = curves[0][0]
    if video:  # Refuse an environment that cannot render before anything is written.
        make_envs(first.protocol.env, first.trained.spaces, 1, render=True).close()
    results: list[dict[str, Any]] = []

    def on_step(over: int, episodes: int) -> None:
        which = f"checkpoint {len(results) + 1} of {len(paths)}, " if len(paths) > 1 else ""
        share = (len(results) + over / episodes) / len(paths)
        show(share, f"{which}{over} of {episodes} episodes over")

    with _recorded(first, config.seed, record) as keep:
        for curve, logdir in zip(curves, _make_folders(curves, out), strict=True):
            with closing(EventLog(logdir)) as events:
                free_step = 0
                for point in curve:
                    result = _score(point, config.seed, video, keep, on_step, q_table)
                    free_step = _log(events, result, free_step)
                    results.append(result | {"logdir": str(logdir)})
    return results


@contextmanager
def _recorded(point: _Point, seed: int, folder: Path | None) -> Iterator[Keep | None]:
    if not folder:
        yield None
        return
    from dqn_cli.records.recordings import new_recording  # Only a recording waits for Minari.

    protocol, trained = point.protocol, point.trained
    player = {
        "kind": "agent",
        "checkpoint": str(trained.path),
        "steps": trained.steps,
        "protocol": protocol.label,
        "epsilon": protocol.epsilon,
        "seed": seed,
    }
    with new_recording(folder, protocol.env, trained.spaces, player) as recording:
        yield recording.add


def _check_and_group(paths: Sequence[Path], config: EvalConfig) -> list[list[_Point]]:
    """Open every checkpoint before playing any, and make a curve of each run's."""
    runs: dict[tuple[Path, str], list[Trained]] = {}
    read_bytes = 0
    for path in paths:
        trained = read_trained(path)
        trust.require(trained.config.to_json(), path, config.trust)
        read_bytes += sum(array.nbytes for array in trained.arrays.values())
        if read_bytes > HELD_BYTES:
            trained = replace(trained, arrays={})
        runs.setdefault((run_of(path), identity(trained.config)), []).append(trained)
    return [_curve(sorted(run, key=lambda each: each.steps), config) for run in runs.values()]


def _curve(checkpoints: list[Trained], config: EvalConfig) -> list[_Point]:
    """A resume may have changed eval.episodes, so the newest checkpoint gives the defaults."""
    run, spaces = checkpoints[-1].config, checkpoints[-1].spaces
    name, episodes = config.protocol or run.eval.protocol, config.episodes or run.eval.episodes
    protocol = make_protocol(name, run.env, episodes, config.epsilon, config.max_steps)
    world = read_world(run.env, spaces) if can_list_states(spaces) else None
    return [_Point(trained, protocol, world) for trained in checkpoints]


def _make_folders(curves: list[list[_Point]], out: Path | None) -> list[Path]:
    """Each evaluation logs to a new folder, so that no curve doubles back over an earlier one."""
    with writing("out"):
        return [
            new_folder(out or run_of(first.trained.path) / "eval", first.protocol.label)
            for first, *_ in curves
        ]


def _score(
    point: _Point,
    seed: int,
    video: Path | None,
    keep: Keep | None,
    on_step: Callable[[int, int], None],
    q_table: bool,
) -> dict[str, Any]:
    protocol, env = point.protocol, point.protocol.env
    trained = point.trained if point.trained.arrays else read_trained(point.trained.path)
    policy = open_policy(trained, trusted=True)  # Checked with all the others.
    scores = evaluate(policy, protocol, seed, video, on_step, keep)
    result: dict[str, Any] = {
        "checkpoint": str(trained.path),
        "steps": trained.steps,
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


def _log(events: EventLog, result: dict[str, Any], free_step: int) -> int:
    """TensorBoard keeps one point of a tag at a step, so episodes take the steps that follow.

    Return the first step that is still free for one.
    """
    steps, prefix = result["steps"], f"eval/{result['protocol']}"
    names = ("mean_return", "std_return", "human_normalised", "exact_return")
    values = {f"{prefix}/{name}": result[name] for name in names if result[name] is not None}
    events.scalars(steps, values | {f"{prefix}/episodes": len(result["returns"])})
    free_step = max(steps, free_step)
    for score, length in zip(result["returns"], result["lengths"], strict=True):
        events.scalars(free_step, {f"{prefix}/return": score, f"{prefix}/length": length})
        free_step += 1
    events.flush()
    return free_step
