"""`dqn watch`."""

import sys
from collections.abc import Sequence

from dqn_cli.cli.signals import deferred_unless_hung
from dqn_cli.cli.terminal import StatusLine, size, stdout_reserved, table
from dqn_cli.experiments.watch_jobs import watch_job
from dqn_cli.viewer.window import require_display


def run(words: Sequence[str]) -> int:
    job = watch_job(words)
    if not job.video:
        require_display("Pass video=play.gif or video=play.mp4 to get a file instead.")
    # A mistake in the command has been reported by now, without a wait for JAX.
    from dqn_cli.viewer.watching import watch

    with stdout_reserved(), deferred_unless_hung() as signals, StatusLine() as line:
        if not job.video:
            line.note("P pauses, and Esc closes the window.")
        outcomes = watch(job.checkpoints, job.config, job.video, line.show, lambda: bool(signals))
    for checkpoint, score, steps, complete in outcomes:
        print(f"{checkpoint}  return {score:g} in {steps:,} steps{', cut short' * (not complete)}")
    if job.video:
        note = {"Video": f"{job.video} ({size(job.video.stat().st_size)})"}
        print(f"\n{table(note)}", file=sys.stderr)
    return 128 + signals[0] if signals else 0
