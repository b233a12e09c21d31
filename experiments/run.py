"""Trains and scores one config: python experiments/run.py --config=configs/mnist.py"""

import sys

from ctd_jax.cli import script

if __name__ == "__main__":
    sys.exit(script("run"))
