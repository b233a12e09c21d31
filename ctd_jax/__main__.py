"""`python -m ctd_jax` is the `ctd` command."""

import sys

from ctd_jax.cli import script

sys.exit(script())
