"""`dqn play`."""

import shlex
from collections.abc import Sequence
from statistics import fmean

from dqn_cli.cli.signals import deferred_unless_hung
from dqn_cli.cli.terminal import stdout_reserved, table
from dqn_cli.experiments.play_jobs import play_job


def run(words: Sequence[str]) -> int:
    with stdout_reserved():
        job = play_job(words)
    # A mistake in the command has been reported by now, without a wait for Minari and pygame.
    from dqn_cli.viewer.playing import play

    with stdout_reserved(), deferred_unless_hung() as signals:
        recording = play(job.env, job.spaces, job.config, job.record, lambda: bool(signals))
    if returns := recording.returns:
        episodes = f"{len(returns)} {'episode' if len(returns) == 1 else 'episodes'}"
        rows = {
            "Recorded": f"{episodes}, {recording.steps:,} steps, in {job.record}",
            "Return": f"mean {fmean(returns):.2f}, from {min(returns):g} to {max(returns):g}",
            "Next": shlex.join(["dqn", "train", *job.training_words, f"demos={job.record}"]),
        }
        print(table(rows))
    else:
        print("Nothing was played, so nothing was saved.")
    return 128 + signals[0] if signals else 0
