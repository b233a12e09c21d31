"""Reproduce tables and figures of the paper by name, beside the published numbers."""

import argparse
import collections
from pathlib import Path

from rich.console import Console

import ctd_jax
from ctd_jax.cli import overrides
from ctd_jax.errors import UserError, choose
from ctd_jax.files import user_path
from ctd_jax.reports.display import display


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="+",
        metavar="NAME",
        help="all, or studies such as table2 and figure4; an unknown name lists them",
    )
    parser.add_argument(
        "--out", type=user_path, help="where tables and runs go; runs/paper or runs/paper-quick by default"
    )
    parser.add_argument("--quick", action="store_true", help="a few steps per cell, to try the whole path")
    parser.add_argument("--worlds", help="train only these, as in thing,mnist")
    work = parser.add_mutually_exclusive_group()
    work.add_argument("--no-train", action="store_true", help="only write tables, from the cells that are finished")
    work.add_argument("--remake", action="store_true", help="also train the cells whose records are outdated")
    parser.add_argument(
        "--coco", default="", metavar="SOURCE", help="a COCO folder or tfds; without it COCO is not run"
    )
    parser.add_argument("--mnist", default="", metavar="SOURCE", help="IDX folder or tfds, for the rows on full MNIST")
    parser.epilog = overrides.HELP + " It applies to every cell."


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    # The zoo, Matplotlib, pandas and SciPy take seconds to load, which other commands should not pay.
    from ctd_jax.sweeps.result_store import ResultStore
    from ctd_jax.sweeps.tables import write_figure, write_tables
    from ctd_jax.zoo.studies import find_studies

    known = find_studies()
    studies = known if "all" in flags.names else {name: choose("NAME", name, known) for name in flags.names}
    all_worlds = {row.cell.world: row.cell.world for study in known.values() for row in study.rows}
    named = all_worlds if flags.worlds is None else flags.worlds.split(",")
    worlds = [choose("--worlds", name.strip().lower(), all_worlds) for name in named]
    changes = overrides.parse_overrides(rest)
    if fixed := changes.keys() & {"world", "regimes", "channel.kind", "compose.init_from"}:
        raise UserError(f"Each cell sets {min(fixed)} for itself; leave that key out.")
    out = flags.out or Path("runs/paper-quick" if flags.quick else "runs/paper")
    store = ResultStore(out, changes, {"coco": flags.coco, "mnist": flags.mnist}, flags.quick)
    cells = list({row.cell.name: row.cell for study in studies.values() for row in study.rows}.values())
    pending = [] if flags.no_train else store.pending([cell for cell in cells if cell.world in worlds], flags.remake)

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for number, cell in enumerate(pending, 1):
        console.print(f"\nCell {number} of {len(pending)}: {cell.name}")
        with display(console) as progress:
            ctd_jax.run(store.config(cell), store.workdir(cell), progress)
        store.record(cell)
    records = store.records(cells)
    for name, study in studies.items():
        console.print("\n" + write_tables(name, study, records, out))
        write_figure(name, study, records, out)
    outdated = collections.Counter(record["outdated"] for record in records.values() if record["outdated"])
    for change, count in outdated.most_common():
        console.print(f"Outdated in {count} of the cells, which --remake trains again: {change}.")
    console.print(f"{len(records)} of {len(cells)} cells are finished. The tables and figures are in {out}.")
