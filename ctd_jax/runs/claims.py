"""Takes a folder for a run, after checking that whatever it holds is that same run. Imports no JAX."""

import contextlib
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
from ctd_jax.runs.code import check_code, warn_of_changed_code
from ctd_jax.runs.folder import RunFolder, differences, read_json
from ctd_jax.runs.migrations import REMADE_DATA
from ctd_jax.settings import LOCATIONS

Description = Mapping[str, Any]  # What config.json holds.
SameData = Callable[[Mapping[str, Any]], bool]  # Given what a stored run says of its data.

OUTPUTS = ("results.json", "checkpoints", "report.html", "snapshots", "codebooks", "curves", "transcripts")
FURTHER_OUTPUTS = ("tensorboard", "galleries", "singles", "populations", "words.csv")
UPGRADE = "This version of ctd-jax reads and splits data differently from the one that began it (see CHANGELOG.md)"
log = logging.getLogger(__name__)


@contextlib.contextmanager
def claim(folder: RunFolder, description: Description, same_data: SameData) -> Iterator[None]:
    """Holds the folder for the run that `description` is to be the config.json of.

    It must be new, or hold a run of the same config and stages on the same data, wherever those now are.
    """
    _check(folder, description, same_data)
    lock = filelock.FileLock(folder.path / ".lock")
    with writable(folder.path):
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout as error:
            raise UserError(f"Another process is running in {folder.path}; wait or give a new --workdir.") from error
    try:
        _check(folder, description, same_data)
        _open(folder, description, same_data)
        yield
    finally:
        lock.release()


def other_data(folder: RunFolder) -> UserError:
    """Returns the error for a finished run whose data, as they are read now, are not those that it had."""
    if predates_todays_data(folder.description()):
        return UserError(
            f"The rounds of the run in {folder.path} cannot be drawn again. {UPGRADE}, or the data have changed. "
            "Its agents and results still open; train it again in a new folder for this."
        )
    return UserError(f"The data have changed since the run in {folder.path}; restore them.")


def predates_todays_data(stored: Description) -> bool:
    """The generated worlds and MNIST are as they always were, except where a run finds its own concepts."""
    unchanged = stored["config"]["world"] in ("thing", "shape", "qrc", "mnist", "values", "relations", "raven")
    is_earlier = stored.get("revision", 1) < REMADE_DATA and not stored.get("started_again")
    return is_earlier and (not unchanged or "found" in stored["data"])


def _check(folder: RunFolder, description: Description, same_data: SameData) -> None:
    if not folder.begun:
        for name in OUTPUTS:
            if (folder.path / name).exists():
                raise UserError(f"{folder.path} holds {name} of an unknown run; give a new --workdir.")
        return
    stored = folder.description()
    is_same = same_data(stored["data"])
    outdated = not is_same and predates_todays_data(stored)
    movable = LOCATIONS if is_same or (outdated and not folder.finished) else ()
    if changes := differences(stored["config"], description["config"], but=movable):
        raise UserError(
            f"{folder.path} holds a different run: {changes}. "
            f"Give a new --workdir, or go on with that run by `ctd resume {shlex.quote(str(folder.path))}`."
        )
    if outdated and (not folder.finished or stored["data"]["source"] == description["data"]["source"]):
        return
    if not is_same:
        raise UserError(f"{folder.path} holds a different run: the data have changed since. Give a new --workdir.")
    stages = description["stages"]
    for there, here in itertools.zip_longest(stored.get("stages") or stages, stages):
        if there != here:
            raise UserError(
                f"{folder.path} holds another curriculum: {there} there and {here} here. Give a new --workdir."
            )


def _open(folder: RunFolder, description: Description, same_data: SameData) -> None:
    """Leaves the folder with the config.json of the run that is to go on in it."""
    if not folder.begun:
        folder.describe(description)
        return
    stored = folder.description()
    if not same_data(stored["data"]):
        if folder.finished:
            log.warning(
                "warning: these are the stored results of %s. %s; give a new --workdir to train on today's splits.",
                *(folder.path, UPGRADE),
            )
        else:
            _start_again(folder, description)
        return
    if folder.finished:
        warn_of_changed_code(folder.path, stored)
    else:
        check_code(folder.path, stored, description["config"]["training"]["allow_changed_code"])
    if differences(stored["config"], description["config"], LOCATIONS):
        _note_move(folder, description)


def _start_again(folder: RunFolder, description: Description) -> None:
    """What the earlier version trained may have seen today's test objects, so it is set aside.

    The folder keeps its revision, by which the command that began it still finds the defaults of that day.
    """
    revision = folder.description().get("revision", 1)
    with writable(folder.path):
        aside = Path(tempfile.mkdtemp(prefix="before-upgrade-", dir=folder.path))
        aside.chmod(folder.path.stat().st_mode)
        for name in (*OUTPUTS, *FURTHER_OUTPUTS, "config.json"):
            if (folder.path / name).exists():
                (folder.path / name).rename(aside / name)
    folder.describe({**description, "revision": revision, "started_again": True})
    log.warning("warning: the run trains again from the start. %s. Its snapshots are kept in %s.", UPGRADE, aside.name)


def _note_move(folder: RunFolder, description: Description) -> None:
    """Records where the data are now, so that the next resume and trained agents find them."""
    stored = read_json(folder.path / "config.json", ("config", "data"))
    for key in LOCATIONS:
        section, name = key.split(".")
        stored["config"][section][name] = description["config"][section][name]
    if "backbone" in description["data"]:
        stored["data"]["backbone"] = description["data"]["backbone"]
    folder.describe({"revision": 1} | stored)
