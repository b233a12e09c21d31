"""The cross-play matrix of five seeds: each one's sender with each one's receiver."""

import ctd_jax

ctd_jax.run("thing", "runs/five")
run = ctd_jax.load("runs/five")

as_said = ctd_jax.cross_play(run)  # Each seed numbers its words in its own way.
translated = ctd_jax.cross_play(run, translate=True)  # Each word becomes the receiver's for the same concept.
print(as_said, translated, sep="\n\n")
