"""Turns the words after `--slurm` into submitit's parameters, each of the type that it needs."""

import ast
import json
import math
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any

from ctd_jax.errors import UserError

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ONE_PROCESS = ("nodes", "ntasks", "ntasks_per_node")


def parse_options(words: Sequence[str]) -> dict[str, Any]:
    """An option that holds several values may come several times, and a switch needs no value.

    >>> parse_options(["time=1-02:00:00", "setup=module load cuda", "setup=ulimit -c 0", "exclusive"])
    {'time': 1560, 'setup': ['module load cuda', 'ulimit -c 0'], 'exclusive': True}
    """
    options: dict[str, Any] = {}
    for typed, equals, text in (word.partition("=") for word in words):
        read, wanted = _READERS.get(name := typed.replace("-", "_"), (str, "a value"))
        if not text and (equals or read not in (_truth, _exclusive)):
            raise UserError(f"--slurm {typed} has no value; write OPTION=VALUE, as in partition=gpu.")
        try:
            value = read(text or "true")
        except (ValueError, KeyError, SyntaxError, AttributeError) as error:
            raise UserError(f"--slurm {typed} is {text!r}; give {wanted}.") from error
        if name not in options:
            options[name] = value
        elif isinstance(value, list | dict):
            options[name] = options[name] | value if isinstance(value, dict) else options[name] + value
        else:
            raise UserError(f"--slurm has {typed} twice; give it once.")
    _check(options)
    return {name: value for name, value in options.items() if (name, value) != ("exclusive", False)}


def _check(options: dict[str, Any]) -> None:
    extra = options.get("additional_parameters", {})
    for name, value in (options | extra).items():
        if name in ("array", "array_parallelism") or (name in _ONE_PROCESS and str(value) != "1"):
            raise UserError(
                f"--slurm {name} is {value}, but each of a sweep's jobs is one process. --jobs sets how many run at "
                "once, and `srun ctd run --distributed` spreads one run over several."
            )
    if reserved := extra.keys() & {"time", "signal", "output", "error"}:
        raise UserError(
            f"--slurm additional_parameters has {min(reserved)}, which the sweep sets; only time=... changes it."
        )
    if options.get("srun_args") and options.get("use_srun") is False:
        raise UserError("--slurm has srun_args, but use_srun is false; leave one out.")


def _minutes(text: str) -> int:
    """Slurm's forms are M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if text.lower() in ("infinite", "unlimited"):
        return 0
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        raise ValueError(text)
    days, dash, clock = text.rpartition("-")
    parts = list(map(int, clock.split(":")))
    hours, minutes, seconds = [*([] if dash or len(parts) == 3 else [0]), *parts, 0, 0][:3]
    return 1440 * int(days or 0) + 60 * hours + minutes + math.ceil(seconds / 60)


def _truth(text: str) -> bool:
    return _TRUTHS[text.lower()]


def _exclusive(text: str) -> bool | str:
    return text if text in ("user", "mcs", "topo") else _truth(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(text)
    return int(text)


def _literal(text: str) -> Any:
    """Reads JSON, or a list or a dict as Python prints it."""
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text)


def _list_or(read: Callable[[str], list[str]]) -> Callable[[str], list[str]]:
    """A shell command may begin with a bracket too, but not with a quote after it."""
    return lambda text: list(map(str, _literal(text))) if re.match(r"\[['\"\]]", text) else read(text)


def _parameters(text: str) -> dict[str, Any]:
    """A comma parts two options only if a name and an equals sign follow it, so `mail-type=END,FAIL` is one."""
    pairs = [part.partition("=") for part in re.split(r",(?=[a-z][\w-]*=)", text)]
    given = _literal(text) if text.startswith("{") else {name: value if sign else True for name, sign, value in pairs}
    return {name.lstrip("-").replace("-", "_"): value for name, value in given.items() if value is not False}


_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "time": (_minutes, "minutes, or a time such as 02:00:00 or 1-12"),
    "exclusive": (_exclusive, "true, false, user or mcs"),
    "srun_args": (_list_or(shlex.split), "srun's flags between spaces"),
    "additional_parameters": (_parameters, "sbatch's options as NAME=VALUE,NAME=VALUE, or as a JSON object"),
    **dict.fromkeys(("setup", "teardown"), (_list_or(lambda text: [text]), "a shell command, or a list of them")),
    **dict.fromkeys(("use_srun", "stderr_to_stdout"), (_truth, "true or false")),
    **dict.fromkeys(
        ("nodes", "ntasks_per_node", "cpus_per_task", "cpus_per_gpu", "signal_delay_s"), (_count, "a whole number")
    ),
}
