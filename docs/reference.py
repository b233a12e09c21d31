"""Builds the API reference from the docstrings, with pdoc: python docs/reference.py FOLDER"""

import importlib
import sys
from pathlib import Path

import pdoc

from ctd_jax.settings.registry import Registry

PACKAGES = ("ctd_jax", "ctd_jax.agents", "ctd_jax.channels", "ctd_jax.games", "ctd_jax.worlds")

for package in map(importlib.import_module, PACKAGES):  # pdoc does not see a name that loads on first use.
    vars(package).update({name: getattr(package, name) for name in package.__all__})
    for name, member in pdoc.doc.Module.from_name(package.__name__).members.items():
        if isinstance(table := getattr(package, name), Registry):
            member.docstring = table.__doc__ or ""
        for field in getattr(member, "members", {}).values():
            if field.docstring.startswith(("Alias for field number", "Create new instance of")):  # NamedTuple's own.
                field.docstring = ""
pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc(*PACKAGES, output_directory=Path(sys.argv[1]))
