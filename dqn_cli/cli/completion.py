"""Tab completion, with Hydra's words: `eval "$(dqn -sc install=bash)"`."""

import os
import typing
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, Literal

from dqn_cli.cli.help import COMMAND_HELP
from dqn_cli.errors import UsageError

# Where dqn offers nothing, as after `checkpoint=`, each shell offers files.
INSTALL = {
    "bash": """\
_dqn() {
    local line=${COMP_LINE:0:COMP_POINT} choice
    local word=${line##* }
    COMPREPLY=()
    for choice in $(COMP_LINE=$line "${1/#\\~/$HOME}" -sc query=bash 2>/dev/null); do
        [[ $choice == *[=./] ]] || choice+=" "
        COMPREPLY+=("${choice#"${word%"$2"}"}") # bash replaces only what follows = or :
    done
}
complete -o nospace -o default -F _dqn dqn""",
    "zsh": """\
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
_dqn() {
    local line="${words[1,CURRENT-1]} $PREFIX"
    local -a found=($(COMP_LINE=$line $~words[1] -sc query=zsh 2>/dev/null))
    if (( $#found )); then
        compadd -Q -S '' -- ${(M)found:#*[=./]}
        compadd -Q -- ${found:#*[=./]}
    else
        compset -P '*='
        _files
    fi
}
compdef _dqn dqn""",
    "fish": """\
function __dqn_complete
    set -lx COMP_LINE (commandline -cp)
    set -l program (commandline -opc)[1]
    set -l found ($program -sc query=fish 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        set -l key (string match -r '^.*=' -- (commandline -ct))
        set -l path (string replace -r '^.*=' '' -- (commandline -ct))
        printf '%s\\n' "$key"(__fish_complete_path $path)
    end
end
complete -c dqn -f -a '(__dqn_complete)'""",
}
UNINSTALL = {
    "bash": "complete -r dqn; unset -f _dqn",
    "zsh": "compdef -d dqn; unfunction _dqn",
    "fish": "complete -e -c dqn; functions -e __dqn_complete",
}
TRAIN_FLAGS = ("--multirun", "--cfg", "--config-dir", "--config-name")


def run(words: Sequence[str]) -> int:
    action, _, shell = " ".join(words).partition("=")
    if action not in ("install", "uninstall", "query") or shell not in INSTALL:
        raise UsageError(
            '-sc takes install=SHELL or uninstall=SHELL. In bash: eval "$(dqn -sc install=bash)". '
            "Likewise in zsh. In fish: dqn -sc install=fish | source"
        )
    if action == "query":
        for word in complete(os.environ.get("COMP_LINE", "")):
            print(word)
    else:
        print((INSTALL if action == "install" else UNINSTALL)[shell])
    return 0


def complete(line: str) -> list[str]:
    """Return the words that the line's last, which may be empty, is the start of."""
    *before, word = f"{line}\0".split()
    word = word.removesuffix("\0")
    return sorted({each for each in _offers(before[1:], word) if each.startswith(word)})


def _offers(before: list[str], word: str) -> list[str]:
    if not before:
        return [*COMMAND_HELP, "--help", "--version"]
    command, *words = before
    if command not in COMMAND_HELP or (words and words[-1] in TRAIN_FLAGS[2:]):
        return []
    if words[-1:] == ["--cfg"]:
        return ["job"]
    if word.startswith("-"):
        return ["--help", *(TRAIN_FLAGS if command == "train" else ())]
    key, equals, value = word.lstrip("+").partition("=")
    types = _key_types(command, words, key)
    if equals:
        done = word.removesuffix(value.rpartition(",")[2])  # A sweep lists several.
        return [done + each for each in _values(key, types.get(key), words)]
    if command == "report" and not key:
        return []  # Its paths come first.
    plus = word.removesuffix(key)
    return [plus + _next_level(f"{each}=", key) for each in types if each.startswith(key)]


def _next_level(key: str, typed: str) -> str:
    """`sched` leads to `schedule.`, and not yet to all that is in it."""
    end = key.find(".", len(typed))
    return key if end < 0 else key[: end + 1]


def _key_types(command: str, words: list[str], typed: str) -> dict[str, Any]:
    if command == "report":
        return {"out": str, "format": Literal["text", "json"]}
    if command != "train":
        return dict(import_module(f"dqn_cli.experiments.{command}_jobs").KEYS)
    from dqn_cli.experiments.overrides import leaf_types
    from dqn_cli.experiments.sweep_requests import FLAGS, LAUNCHER, SweepOptions
    from dqn_cli.experiments.train_keys import KEYS, PART_PREFIXES, part_types

    types = {key: kind for key, kind in KEYS.items() if key != "cfg"}
    if set(words) & set(FLAGS):
        types |= {k: v for k, v in leaf_types(SweepOptions).items() if k not in KEYS}
        types[LAUNCHER] = Literal["basic", "submitit_slurm"]
    if typed.startswith(PART_PREFIXES):
        return types | part_types()  # Only these wait for JAX.
    return types | dict.fromkeys(PART_PREFIXES, str)


def _values(key: str, kind: Any, words: list[str]) -> list[str]:
    from dqn_cli.experiments.catalogue import GROUPS, choices
    from dqn_cli.experiments.config_files import config_dir_of
    from dqn_cli.experiments.train_keys import part_types, with_flags_as_keys

    if kind is None or key not in ("env", "env.id", *GROUPS):
        return list(_literals(kind))
    config_dir = None
    with suppress(UsageError):
        parts = (word.lstrip("+").partition("=") for word in with_flags_as_keys(words))
        config_dir = config_dir_of({name: text for name, _, text in parts} | {key: ""})
    names = choices(key, config_dir)
    if key == "agent":
        names += _literals(part_types()["agent.name"])
    if key in ("env", "env.id"):
        import gymnasium

        from dqn_cli.envs.atari import games

        names += [*games(), *gymnasium.registry]
    return names


def _literals(kind: Any) -> Iterator[str]:
    if kind is bool:
        yield from ("true", "false")
    elif typing.get_origin(kind) is Literal:
        yield from map(str, typing.get_args(kind))
    else:
        for inner in typing.get_args(kind):
            yield from _literals(inner)
