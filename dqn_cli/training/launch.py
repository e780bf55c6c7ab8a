"""Set a run up in its folder, fresh or where it left off, and see it through."""

import shlex
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from dqn_cli.envs.base import Envs
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import RunError, UsageError
from dqn_cli.records import trust
from dqn_cli.records.archive import Archive, DamagedError
from dqn_cli.records.checkpoint import list_checkpoints
from dqn_cli.records.events import rewind_events
from dqn_cli.records.run_folder import (
    CHECKPOINTS,
    CONFIG,
    STATE,
    check_unused,
    delete_partial_files,
    locked,
    write_config,
)
from dqn_cli.records.state import StateStore, read_state
from dqn_cli.seeds import Stream, derive_seeds
from dqn_cli.training.loop import run_loop
from dqn_cli.training.plan import Plan
from dqn_cli.training.progress import Abandoned, Progress, Tally, Watcher
from dqn_cli.training.recorder import Recorder
from dqn_cli.training.resumable import check_resumable
from dqn_cli.training.runner import Runner
from dqn_cli.training.settings import TrainConfig
from dqn_cli.training.warm_start import initial_weights


def train(plan: Plan, folder: Path, resume: bool, watcher: Watcher) -> Progress:
    """Run the plan until it ends or the watcher interrupts it."""
    try:
        with locked(folder):
            if not resume:
                check_unused(folder)
            return _train(plan, folder, _saved_state(plan, folder) if resume else None, watcher)
    except DamagedError as error:
        weights = shlex.quote(f"init={folder}")
        raise UsageError(
            f"Cannot resume {folder}: {error}. Restore it from a copy, or start a new run from "
            f"the newest weights with {weights}."
        ) from error
    except OSError as error:
        cause = f"Cannot write to {error.filename or folder}: {error.strerror}."
        if not (folder / CONFIG).exists():
            raise UsageError(f"{cause} Choose another folder with out=.") from error
        again = shlex.join(["dqn", "train", f"resume={folder}"])
        raise RunError(f"{cause} Whatever was saved is intact. Mend that, then: {again}") from error


def _train(plan: Plan, folder: Path, saved: Archive | None, watcher: Watcher) -> Progress:
    config = plan.config
    with ExitStack() as stack:
        weights = None if saved else initial_weights(config, plan.spaces)
        envs = stack.enter_context(closing(make_envs(config.env, plan.spaces, config.env.num_envs)))
        if not saved:
            write_config(folder, config.to_json())
        trust.remember(config.to_json())
        tally = Tally(config.env.num_envs)
        runner = stack.enter_context(closing(Runner(plan, weights)))
        store = stack.enter_context(closing(StateStore(folder, runner.save())))
        restored = False
        if saved:
            runner.restore(store.load(runner.save(), saved))
            tally.restore(saved.description["tally"])
            try:
                restored = _restore_envs(envs, saved.description["envs"], tally, watcher)
            except Abandoned:
                tally.progress.status = "interrupted"
                return tally.progress
            write_config(folder, config.to_json())
            _note_spent_rate(config, tally.progress.steps, watcher)
        elif config.demos:
            _load_demos(config.demos[0], plan, runner, watcher)
        # Only now that the state has proved sound is anything that came after it discarded.
        (folder / CHECKPOINTS).mkdir(exist_ok=True)
        delete_partial_files(folder)
        store.delete_leftovers()
        rewind_events(folder, saved.description["events"] if saved else None)
        if not restored:
            _start_episodes(config, envs, runner, tally)
        with Recorder(plan, folder, runner, envs, store, tally, watcher) as recorder:
            run_loop(config.schedule, envs, runner, recorder, tally, watcher)
            return recorder.finish()


def _saved_state(plan: Plan, folder: Path) -> Archive | None:
    """Return None for a run that stopped before its first checkpoint, and so starts again."""
    saved = read_state(folder)
    if saved is None:
        if list_checkpoints(folder):
            raise DamagedError(f"it has weights, but {folder / STATE} does not hold its state")
        return None
    check_resumable(TrainConfig(**saved.description["config"]), plan.config)
    then, steps = Spaces.from_json(saved.description["spaces"]), _steps(saved)
    if not then.fits(plan.spaces) or then.masked != plan.spaces.masked:
        raise UsageError(
            f"{plan.config.env.id} has changed since this run began: it had {then}, and now has "
            f"{plan.spaces}. Go back to the version of the environment that was trained on."
        )
    if plan.config.schedule.total_steps <= steps - plan.config.env.num_envs:
        raise UsageError(
            f"schedule.total_steps={plan.config.schedule.total_steps} cannot apply: {folder} has "
            f"already made {steps:,} steps. Pass a larger number."
        )
    return saved


def _steps(saved: Archive) -> int:
    return int(saved.description["tally"]["progress"]["steps"])


def _note_spent_rate(config: TrainConfig, steps: int, watcher: Watcher) -> None:
    share = config.optimizer.final_rate_share
    if share < 1 and config.optimizer.anneal_steps <= steps < config.schedule.total_steps:
        watcher.note(
            f"The learning rate has fallen to {share:.0%} of its start, and stays there. A larger "
            "optimizer.anneal_steps would raise it."
        )


def _load_demos(path: str, plan: Plan, runner: Runner, watcher: Watcher) -> None:
    from dqn_cli.records.demonstrations import open_demonstrations  # Minari is slow to import.

    demos = open_demonstrations(Path(path), plan.config.env, plan.spaces)
    updates = plan.config.schedule.pretrain_updates
    first = f" It first makes {updates:,} updates on them alone." * bool(updates)
    watcher.note(
        f"Learning from {demos.steps:,} steps of {demos.episodes:,} recorded episodes.{first}"
    )
    runner.demonstrate(demos.timesteps())


def _restore_envs(envs: Envs, saved: Any, tally: Tally, watcher: Watcher) -> bool:
    def give_way(_share: float) -> None:
        if watcher.interrupted():
            raise Abandoned

    steps, wall_s = tally.progress.steps, tally.progress.wall_s
    watcher.note(f"Resuming from step {steps:,}.")
    exact = envs.restore(saved, give_way)
    tally.progress.resumes.append({"steps": steps, "wall_s": wall_s, "exact": exact})
    if not exact:
        watcher.note(
            "The environments could not be restored, so their episodes restart. The replay is "
            "sound, but the run will differ from an unbroken one."
        )
    return exact


def _start_episodes(config: TrainConfig, envs: Envs, runner: Runner, tally: Tally) -> None:
    steps, seed = tally.progress.steps, config.seed
    if steps:
        seed = derive_seeds(seed + (steps << 32), Stream.RESTARTED_ENVS)[0]
    tally.forget_episodes()
    runner.act(envs.reset(derive_seeds(seed, Stream.TRAIN_ENVS, config.env.num_envs)), steps)
