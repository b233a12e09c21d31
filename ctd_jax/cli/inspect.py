"""Show what a run would read from your data, without training."""

import argparse
from pathlib import Path

from ctd_jax.cli import overrides
from ctd_jax.config.loading import load_config
from ctd_jax.config.overrides import to_settings
from ctd_jax.errors import UserError
from ctd_jax.files import user_path


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a table, an .npz file or a folder of pictures or sounds")
    parser.add_argument("--config", default="custom", help="a config of the world custom, if you have your own")
    parser.add_argument(
        "--out",
        type=user_path,
        default=Path("runs/contact-sheet.png"),
        help="the contact sheet of pictures; %(default)s by default",
    )
    parser.add_argument("--all", action="store_true", help="every note and concept, however many screens they take")
    parser.epilog = "It takes the keys of data as `ctd run` does, as in --config.data.group=photograph."


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    from rich.console import Console

    from ctd_jax.reports.inspection import inspect

    changes = overrides.parse_overrides(rest)
    if idle := [key for key in changes if not key.startswith("data.") or key == "data.source"]:
        raise UserError(f"{idle[0]} makes no difference to what is read from {flags.source}; leave it out.")
    if flags.out.suffix.lower() != ".png":
        raise UserError(f"--out is {flags.out}; give a name that ends in .png.")
    settings = to_settings(load_config(flags.config, changes | {"data.source": flags.source}))
    if settings.world != "custom":
        raise UserError(f"The world of {flags.config} is {settings.world}; only the data of custom can be inspected.")
    inspect(settings.data, flags.out, Console(markup=False, highlight=False, emoji=False, soft_wrap=True), flags.all)
