"""Set a run up in its folder, fresh or where it left off, and see it through."""

import shlex
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing
from itertools import takewhile
from pathlib import Path
from typing import Any

from dqn_cli.envs.base import Envs
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.protocols import Protocol, make_protocol
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import RunError, UsageError
from dqn_cli.records import trust
from dqn_cli.records.archive import Archive, DamagedError
from dqn_cli.records.checkpoint import list_checkpoints
from dqn_cli.records.events import rewind_events
from dqn_cli.records.run_folder import (
    CHECKPOINTS,
    PRETRAIN,
    STATE,
    delete_partial_files,
    locked,
    new_run,
    write_config,
)
from dqn_cli.records.state import StateStore, read_state
from dqn_cli.records.user_code import code_digest
from dqn_cli.seeds import Stream, derive_seeds
from dqn_cli.training.loop import run_loop
from dqn_cli.training.plan import Plan
from dqn_cli.training.progress import Abandoned, Progress, Tally, Watcher
from dqn_cli.training.recorder import Recorder
from dqn_cli.training.resumable import check_resumable
from dqn_cli.training.runner import Runner
from dqn_cli.training.settings import TRAINING_EPISODES, TrainConfig
from dqn_cli.training.warm_start import initial_weights
from dqn_cli.training.watchdog import Hung, Watchdog


def start_run(plan: Plan, places: Iterable[Path]) -> AbstractContextManager[Path]:
    """Make a new run's folder. From the moment that it appears, the run can be resumed."""
    trust.remember(plan.config.to_json())
    return new_run(places, plan.config.to_json())


def train(plan: Plan, folder: Path, watcher: Watcher) -> Progress:
    """Run the plan from the folder's newest state, until it ends or the watcher interrupts it."""
    try:
        with locked(folder):
            return _Sitting(plan, folder, watcher).run()
    except DamagedError as error:
        weights = shlex.quote(f"init={folder}")
        raise UsageError(
            f"Cannot resume {folder}: {error}. Restore it from a copy, or start a new run from "
            f"the newest weights with {weights}."
        ) from error
    except OSError as error:
        again = shlex.join(["dqn", "train", f"resume={folder}"])
        raise RunError(
            f"Cannot write to {error.filename or folder}: {error.strerror}. Whatever was saved is "
            f"intact. Mend that, then: {again}"
        ) from error
    except (MemoryError, RuntimeError, ValueError) as error:  # XLA raises either of the last two.
        if not isinstance(error, MemoryError) and not _is_out_of_memory(error):
            raise
        raise RunError(
            f"{plan.device} ran out of memory. Whatever was saved is intact. Close other programs "
            f"and resume, or make the run smaller. {plan.memory_advice()}"
        ) from error


def _is_out_of_memory(error: Exception) -> bool:
    ours = isinstance(error, RunError | UsageError)
    return not ours and any(sign in str(error) for sign in ("RESOURCE_EXHAUSTED", "Out of memory"))


class _Sitting:
    """One start or resume of a run."""

    def __init__(self, plan: Plan, folder: Path, watcher: Watcher) -> None:
        self._plan, self._folder, self._watcher = plan, folder, watcher
        self._saved = _saved_state(plan, folder)
        self._tally = Tally(plan.config.env.num_envs, plan.config.schedule.max_minutes)
        if self._saved:
            self._tally.restore(self._saved.description["tally"])
        self._recorder: Recorder | None = None  # While the run has anything to save.

    def run(self) -> Progress:
        progress = self._tally.progress
        try:
            with (
                Watchdog(self._watcher.interrupted, self._exit, self._tally.time_is_up),
                ExitStack() as stack,
            ):
                self._train(stack)
        except Abandoned:
            progress.status = "interrupted"
        except Hung as hung:
            self._report(hung)
        return progress

    def _train(self, stack: ExitStack) -> None:
        plan, folder, watcher, tally = self._plan, self._folder, self._watcher, self._tally
        config, saved = plan.config, self._saved
        weights = None if saved else initial_weights(config, plan.spaces)
        protocol = _protocol(plan)  # It opens an environment, and a simulator may allow only one.
        open_envs = stack.enter_context(ExitStack())
        # An environment that no longer has the spaces that it had is refused as it opens.
        spaces = Spaces.from_json(saved.description["spaces"]) if saved else plan.spaces
        envs = make_envs(config.env, spaces, config.env.num_envs, seed=config.seed)
        open_envs.callback(envs.close)
        trust.remember(config.to_json())
        _note_code(config, tally.progress, watcher)
        runner = stack.enter_context(closing(Runner(plan, weights)))
        store = stack.enter_context(closing(StateStore(folder, runner.save())))
        restored = False
        if saved:
            runner.restore(store.load(runner.save(), saved))
            restored = _restore_envs(envs, saved.description["envs"], tally, watcher)
            _note_spent_rate(config, tally.progress.steps, watcher)
        elif config.demos:
            _load_demos(plan, runner, watcher)
        write_config(folder, config.to_json())
        # Only now that the state has proved sound is anything that came after it discarded.
        (folder / CHECKPOINTS).mkdir(exist_ok=True)
        delete_partial_files(folder)
        store.delete_leftovers()
        places = saved.description if saved else {}
        rewind_events(folder, places.get("events"))
        if runner.updates < config.schedule.pretrain_updates:
            rewind_events(folder / PRETRAIN, places.get("pretraining_events"))
        if not restored:
            _start_episodes(config, envs, runner, tally)
        try:
            with Recorder(plan, folder, runner, envs, store, tally, watcher, protocol) as recorder:
                self._recorder = recorder
                run_loop(config.schedule, envs, runner, recorder, tally, watcher)
                recorder.finish(open_envs.close)
        finally:
            self._recorder = None

    def _report(self, hung: Hung) -> None:
        self._tally.progress.end_early(hung, self._watcher.interrupted())
        self._watcher.note(f"dqn: error: {hung}")

    def _exit(self, hung: Hung) -> None:
        try:
            if self._recorder:
                self._recorder.abort(hung)
        finally:
            self._report(hung)
            self._watcher.exit(self._tally.progress)


def _protocol(plan: Plan) -> Protocol | None:
    wanted = plan.config.eval
    if not (wanted.every_steps or wanted.episodes or wanted.finalists or plan.evaluate_at_end):
        return None
    return make_protocol(wanted.protocol, plan.config.env, wanted.episodes or TRAINING_EPISODES)


def _saved_state(plan: Plan, folder: Path) -> Archive | None:
    """Return None for a run that stopped before its first checkpoint, and so starts again."""
    saved = read_state(folder)
    if saved is None:
        if list_checkpoints(folder):
            raise DamagedError(f"it has weights, but {folder / STATE} does not hold its state")
        return None
    check_resumable(TrainConfig.from_json(saved.description["config"]), plan.config)
    steps = saved.description["tally"]["progress"]["steps"]
    if plan.config.schedule.total_steps <= steps - plan.config.env.num_envs:
        raise UsageError(
            f"schedule.total_steps={plan.config.schedule.total_steps} cannot apply: {folder} has "
            f"already made {steps:,} steps. Pass a larger number."
        )
    return saved


def _note_code(config: TrainConfig, progress: Progress, watcher: Watcher) -> None:
    digest = code_digest(config.to_json())
    if digest and progress.code and digest != progress.code[-1]:
        watcher.note(
            "Your own code has changed since this run last trained. The run goes on with the new "
            "code, and a report keeps it apart from runs that had only one version."
        )
    if digest and digest not in progress.code:
        progress.code.append(digest)


def _note_spent_rate(config: TrainConfig, steps: int, watcher: Watcher) -> None:
    share = config.get("optimizer.final_rate_share", 1)
    if share < 1 and config.get("optimizer.anneal_steps") <= steps < config.schedule.total_steps:
        watcher.note(
            f"The learning rate has fallen to {share:.0%} of its start, and stays there. A larger "
            "optimizer.anneal_steps would raise it."
        )


def _load_demos(plan: Plan, runner: Runner, watcher: Watcher) -> None:
    from dqn_cli.records.demonstrations import open_demonstrations  # Minari is slow to import.

    demos = open_demonstrations(plan.config.demos, plan.config.env, plan.spaces)
    updates = plan.config.schedule.pretrain_updates
    first = f" It first makes {updates:,} updates on them alone." if updates else ""
    watcher.note(
        f"Learning from {demos.steps:,} steps of {demos.episodes:,} recorded episodes.{first}"
    )
    runner.demonstrate(takewhile(lambda _: not watcher.interrupted(), demos.timesteps()))
    if watcher.interrupted():
        raise Abandoned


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
