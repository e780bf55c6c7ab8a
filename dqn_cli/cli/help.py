"""The help pages."""

import textwrap

from dqn_cli.experiments.catalogue import choices, tuned_envs

# `Agent.choices` has these too, but help must not wait for JAX.
AGENTS = ["dqn", "pqn", "td3", "tabular", "value_iteration", "fitted_vi", "lqr"]

MAIN_HELP = """\
dqn: deep Q-learning experiments

Usage: dqn COMMAND [KEY=VALUE ...]

Commands:
  train   Train an agent on an Atari game or a Gymnasium environment; resume; sweep
  eval    Score checkpoints, log their returns to TensorBoard, record episodes
  report  Compare runs: a table, figures with intervals, an HTML page
  watch   See a checkpoint play, with its Q-values, in a window or a video
  play    Play a game yourself, and record it for an agent to learn from

Examples:
  dqn train env=cartpole
  dqn train env=breakout out=runs/breakout
  dqn eval checkpoint=runs/breakout
  dqn watch checkpoint=runs/breakout video=breakout.gif
  dqn report runs
  tensorboard --logdir runs

dqn COMMAND --help lists a command's keys. dqn --version prints the version.
eval "$(dqn -sc install=bash)" turns on tab completion."""


def _listed(label: str, names: list[str]) -> str:
    return textwrap.fill(
        ", ".join(names), 96, initial_indent=f"  {label:<13}", subsequent_indent=" " * 15
    )


def train_help() -> str:
    envs = [*tuned_envs(), "any Atari ROM id (pong, breakout, ...)", "any Gymnasium id"]
    groups = {"env": envs, "preset": [*choices("preset"), "or FILE.yaml"]}
    groups["agent"] = AGENTS
    groups |= {name: choices(name) for name in ("network", "optimizer", "replay", "exploration")}
    groups["precision"] = ["auto", "float32", "bfloat16"]
    listing = "\n".join(_listed(label, names) for label, names in groups.items())
    return f"""\
Train an agent. A step is one action in one environment, which is 4 frames on Atari.

Usage: dqn train [-m] env=NAME [KEY=VALUE ...]

Examples:
  dqn train env=cartpole
  dqn train env=breakout schedule.max_minutes=10
  dqn train env=pong preset=rainbow network.noisy=false seed=1 out=runs/pong
  dqn train env=my_module:Maze-v0 env.kwargs.size=9
  dqn train env=cartpole agent=my_module:MyDQN
  dqn train resume=runs/pong
  dqn train -m env=cartpole optimizer.learning_rate=1e-3,3e-4 seed=0,1,2 out=runs/lr

Choices (the default preset is fast, or td3 for continuous actions):
{listing}
agent, network, network.distribution and exploration also take a class of yours, as module:Class.
Your values beat your files, which beat the preset. A key of a part that is not in use is refused.

Common keys:
  out=FOLDER               Where the run goes (default: a new folder in runs/)
  resume=RUN               Go on with a run. A larger schedule.total_steps extends it
  init=CHECKPOINT          Start from these weights
  config=FILE              Take values from a file, such as a run's config.yaml
  demos=PATH               Also learn from recorded episodes. It takes [a,b] or a glob too
  seed=0
  schedule.total_steps     The run's length. Warm-up, exploration and replay shrink to fit
  schedule.minutes         Measure the speed, and choose the length that takes this long
  schedule.max_minutes     Save and end after this long
  env.num_envs             Parallel environments; env.workers runs them in processes
  env.sticky               Atari's action-repeat probability
  agent.gamma, agent.n_step, agent.double, network.dueling
  optimizer.learning_rate, replay.capacity, replay.batch_size
  checkpoint.every_steps, eval.every_steps
  eval.episodes            End with an evaluation of this many episodes
  format=json              Print the summary as JSON
  dry_run=true             Show each key's value and its source, and the memory needed, then stop

As in Hydra: --cfg job, --config-dir DIR, +experiment=NAME (from ./conf), hydra.run.dir=FOLDER,
and ${{now:%H-%M}} or ${{seed}} in out=.

With -m, a job runs for each combination of values. Repeat the command to continue a sweep.
  env=atari5               A suite of games: atari5, atari100k or atari57
  parallel=N               The most jobs at a time (default: as many as fit)
  trials=N                 Search with Optuna, over values such as 'interval(0.9,0.999)'
  hydra/launcher=submitit_slurm"""


def eval_help() -> str:
    return """\
Score checkpoints on fresh episodes, and log each return to TensorBoard.
Where the environment publishes its model, it also gives the exact return and the optimum.

Usage: dqn eval checkpoint=PATH [KEY=VALUE ...]

Examples:
  dqn eval checkpoint=runs/pong                    the run's newest checkpoint
  dqn eval checkpoint=runs/pong/best               its best, if it was evaluated in training
  dqn eval 'checkpoint=runs/pong/checkpoints/*'    a curve over all of them
  dqn eval checkpoint=runs/pong episodes=30 format=json
  dqn eval checkpoint=runs/pong video=pong.gif
  dqn eval checkpoint=runs/taxi q_table=true

Keys:
  episodes    How many to play (default: the run's eval.episodes, if it was set.
              Otherwise 10; 30 for noop_5min; 100 for atari100k)
  protocol    On Atari: dqn2013, noop_5min, noop_30min, sticky_train, atari100k.
              Elsewhere: greedy (default: the run's own)
  epsilon     Replace the protocol's chance of a random action
  max_steps   Replace the protocol's cap on an episode's length
  seed        For the environments and the random actions (default: 0)
  video       Save the first episode to this new GIF or MP4 file
  record      Save every episode to this new folder, as a Minari dataset
  q_table     true prints each action's value in each state, if states are discrete
  q_csv       Save that table to this new CSV file
  out         Where the TensorBoard events go (default: RUN/eval)
  format      text, json
  trust       true lets someone else's checkpoint import the code that it names"""


def report_help() -> str:
    return """\
Compare runs. Those that differ only in their seed are repeats of one method.
It prints the final scores, and writes an HTML page, figures (PNG, SVG) and CSV files.

Usage: dqn report PATH... [KEY=VALUE ...]

Examples:
  dqn report runs/lr                               every run in or under a folder
  dqn report runs/fast runs/rainbow out=paper/figures
  dqn report runs/lr format=json

Keys:
  out         A new or empty folder, or an earlier report's
              (default: PATH/report, or runs/report for several paths)
  format      text, json"""


def watch_help() -> str:
    return """\
See a checkpoint play: the game, each action's Q-value, and the value over time.

Usage: dqn watch checkpoint=PATH [KEY=VALUE ...]

Examples:
  dqn watch checkpoint=runs/pong                   in a window: P pauses, Esc closes
  dqn watch checkpoint=runs/pong video=pong.mp4    with no display
  dqn watch checkpoint=runs/pong stages=3          early, middle and late, side by side
  dqn watch 'checkpoint=runs/lr/*'                 up to 5 runs, side by side

Keys:
  video       A new GIF or MP4 file to write, instead of opening a window
  stages      How many of the run's checkpoints to show, from 1 to 5 (default: 1)
  episodes    How many to play (default: 1)
  speed       2 is twice the game's own pace (default: 1)
  fps         The most pictures a second (default: 30)
  max_steps   The cap on an episode (default: the protocol's; at most 2,000 in a video)
  protocol, epsilon, seed, trust    As for dqn eval"""


def play_help() -> str:
    return """\
Play a game at the keyboard, and record it as a Minari dataset for dqn train demos=PATH.
The window shows the keys. P pauses. Esc, closing the window and Ctrl-C all save and quit.

Usage: dqn play env=NAME [KEY=VALUE ...]

Examples:
  dqn play env=breakout
  dqn play env=pong preset=dqn2013 record=recordings/pong
  dqn play env=cartpole speed=0.2

Keys:
  env, env.*, preset, config    As for dqn train, which decides the preprocessing
  record      A new folder for the recording (default: one in recordings/)
  episodes    Stop after this many (default: play until you quit)
  speed       0.5 is half the game's own pace (default: 1)
  seed        For the environment (default: a new one each time)
  player      person, or scripted where a program presses the keys (default: person)"""


COMMAND_HELP = {
    "train": train_help,
    "eval": eval_help,
    "report": report_help,
    "watch": watch_help,
    "play": play_help,
}
