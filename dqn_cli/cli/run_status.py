"""A run's progress, as a share and a line of text."""

from dqn_cli.cli.terminal import duration, score
from dqn_cli.schedule import Schedule
from dqn_cli.training.progress import Progress


def run_status(progress: Progress, schedule: Schedule) -> tuple[float, str]:
    share, parts = progress.steps / schedule.total_steps, [f"step {progress.steps:,}"]
    spent_s = progress.wall_s - (progress.resumes[-1]["wall_s"] if progress.resumes else 0)
    budget_s = 60 * (schedule.max_minutes or float("inf"))
    if progress.train_return is not None:
        parts.append(f"return {score(progress.train_return)}")
    if progress.updates < schedule.pretrain_updates:
        share = progress.updates / schedule.pretrain_updates
        parts = ["pre-training", f"update {progress.updates:,} of {schedule.pretrain_updates:,}"]
    elif progress.steps_per_s:
        left_s = (schedule.total_steps - progress.steps) / progress.steps_per_s
        left_s = max(0, min(left_s, budget_s - spent_s))
        parts += [f"{progress.steps_per_s:,.0f} steps/s", f"{duration(left_s)} left"]
    else:
        parts.append("warming up")
    return min(1, max(share, spent_s / budget_s)), "  ".join(parts)
