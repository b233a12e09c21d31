"""Reproduces tables and figures of the paper by name: python experiments/reproduce.py table2 figure4"""

import sys

from ctd_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", *sys.argv[1:]]))
