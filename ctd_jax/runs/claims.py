"""Takes a folder for a run, after checking that whatever it holds is that same run. Imports no JAX."""

import contextlib
import copy
import itertools
import logging
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from ctd_jax.errors import UserError
from ctd_jax.files import writable
from ctd_jax.runs.code import SCORING_PARTS, check_code, warn_of_changed_code
from ctd_jax.runs.folder import RunFolder, differences
from ctd_jax.runs.upgrade import has_earlier_splits
from ctd_jax.settings.keys import LOCATIONS

Description = Mapping[str, Any]  # What config.json holds.
SameData = Callable[[Mapping[str, Any]], bool]  # Given what a stored run says of its data.

OUTPUTS = ("results.json", "checkpoints", "report.html", "snapshots", "codebooks", "curves", "transcripts")
FURTHER_OUTPUTS = ("tensorboard", "galleries", "singles", "populations", "words.csv")
UPGRADE = "This version of ctd-jax reads and splits data differently from the one that began it (see CHANGELOG.md)"
log = logging.getLogger(__name__)


@contextlib.contextmanager
def claim(folder: RunFolder, description: Description, same_data: SameData) -> Iterator[None]:
    """Holds a folder for a run, and leaves it with that run's config.json.

    Args:
        folder: it must be new, or hold a run of the same config and stages on the same data, wherever those now are.
        description: the config.json that the run would write in a new folder.
        same_data: tells whether a stored run had this run's data.
    """
    if not folder.begun and (found := [name for name in OUTPUTS if (folder.path / name).exists()]):
        raise UserError(f"{folder.path} holds {found[0]} of an unknown run; give a new --workdir.")
    lock = filelock.FileLock(folder.path / ".lock")
    with writable(folder.path):
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout as error:
            raise UserError(f"Another process is running in {folder.path}; wait or give a new --workdir.") from error
    try:
        if not folder.begun:
            folder.describe(description)
        elif same_data((stored := folder.description())["data"]):
            _reopen(folder, stored, description)
        else:
            _reopen_on_other_data(folder, stored, description)
        yield
    finally:
        lock.release()


def check_config(
    folder: RunFolder, config: Mapping[str, Any], but: tuple[str, ...] = (), flag: str = "--workdir"
) -> None:
    """Refuses a config that contradicts a folder's, and names the keys.

    Args:
        folder: one whose run has begun.
        config: nested or flat.
        but: the keys that may differ.
        flag: the flag that named the folder.
    """
    if changes := differences(folder.description()["config"], config, but=but):
        raise UserError(
            f"{folder.path} holds a different run: {changes}. "
            f"Give a new {flag}, or go on with that run by `ctd resume {shlex.quote(str(folder.path))}`."
        )


def other_data(folder: RunFolder) -> UserError:
    """Returns the error for a finished run whose data, as they are read now, are not those that it had.

    Args:
        folder: the run's.
    """
    if has_earlier_splits(folder.description()):
        return UserError(
            f"The rounds of the run in {folder.path} cannot be drawn again. {UPGRADE}, or the data have changed. "
            "Its agents and results still open; train it again in a new folder for this."
        )
    return UserError(f"The data have changed since the run in {folder.path}; restore them.")


def _reopen(folder: RunFolder, stored: Description, description: Description) -> None:
    """Checks the stored run's config and code, and records what may change: where the data are, and unused code."""
    config = description["config"]
    check_config(folder, config, but=LOCATIONS)
    updated = copy.deepcopy(dict(stored))
    if folder.finished:
        _check_stages(folder, stored, description)
        warn_of_changed_code(folder.path, stored)
    elif folder.has_weights:
        _check_stages(folder, stored, description)
        check_code(folder.path, stored, config["training"]["allow_changed_code"])
        for part, code in description["code"].items():
            if part.startswith(SCORING_PARTS):
                updated["code"][part] = code
    else:
        updated |= {"stages": description["stages"], "code": description["code"]}
    if differences(stored["config"], config, only=LOCATIONS):
        for section, name in (key.split(".") for key in LOCATIONS):
            updated["config"][section][name] = config[section][name]
        if "backbone" in description["data"]:
            updated["data"]["backbone"] = description["data"]["backbone"]
    if updated != stored:
        folder.describe(updated)


def _check_stages(folder: RunFolder, stored: Description, description: Description) -> None:
    """The standard stages follow from the config, so only a user's curriculum or setup needs this check."""
    if not (description["config"]["curriculum"] or description["config"]["setup"]):
        return
    for there, here in itertools.zip_longest(stored["stages"], description["stages"]):
        if there != here:
            raise UserError(
                f"{folder.path} holds another curriculum: {there} there and {here} here. Give a new --workdir."
            )


def _reopen_on_other_data(folder: RunFolder, stored: Description, description: Description) -> None:
    """Refuses the run, unless the way that an earlier version split the data explains their other fingerprint."""
    is_explained = has_earlier_splits(stored)
    check_config(folder, description["config"], but=LOCATIONS if is_explained and not folder.finished else ())
    if is_explained and not folder.finished:
        _start_again(folder, {**description, "revision": stored["revision"], "started_again": True})
    elif is_explained and stored["data"]["source"] == description["data"]["source"]:
        log.warning(
            "warning: these are the stored results of %s. %s; give a new --workdir to train on today's splits.",
            *(folder.path, UPGRADE),
        )
    else:
        raise UserError(f"{folder.path} holds a different run: the data have changed since. Give a new --workdir.")


def _start_again(folder: RunFolder, description: Description) -> None:
    """What the earlier version trained may have seen today's test objects, so it is set aside."""
    with writable(folder.path):
        aside = Path(tempfile.mkdtemp(prefix="before-upgrade-", dir=folder.path))
        aside.chmod(folder.path.stat().st_mode)
        for name in (*OUTPUTS, *FURTHER_OUTPUTS, "config.json"):
            if (folder.path / name).exists():
                (folder.path / name).rename(aside / name)
    folder.describe(description)
    log.warning("warning: the run trains again from the start. %s. Its snapshots are kept in %s.", UPGRADE, aside.name)
