"""The part of summary.json that a report needs, and the tags of the events that it reads."""

from pydantic import BaseModel

RETURN, WALL, SPEED = "train/return", "time/wall_s", "speed/steps_per_s"
LEARN = "learn/"
# Our own agents log these. A report draws the others, which are a user's.
BUILT_IN = {
    LEARN + name
    for name in (
        *("loss", "q_mean", "q_max", "td_error", "margin_loss", "unit"),
        *("model_error", "held_out_r2", "held_out_error", "stabilised"),
    )
}


class Evaluation(BaseModel):
    steps: int
    mean_return: float
    episodes: int = 0
    protocol: str


class _Resume(BaseModel):
    steps: int


class Summary(BaseModel):
    """A job that failed early has little of it."""

    status: str = "running"
    steps: int = 0
    episodes: int = 0
    checkpoint_steps: int | None = None
    wall_s: float = 0.0
    train_return: float | None = None
    eval: Evaluation | None = None
    resumes: list[_Resume] = []
    code: list[str] = []  # The digests of the user's code that it has trained under.
    error: str | None = None
