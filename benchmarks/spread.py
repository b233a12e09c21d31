"""How far `evaluation.reuse` moves a finished run's zero-shot scores, over different draws of the scored rounds.

python benchmarks/spread.py DIR [--draws 10] [--reuse 1 8]
"""

import argparse
import functools

import numpy as np

import ctd_jax
from ctd_jax.games.sampling.fixed_rounds import fixed_rounds
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.state import take
from ctd_jax.zoo.ctd.evaluation import WorldRounds
from ctd_jax.zoo.ctd.experiment import CtdExperiment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workdir")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--reuse", type=int, nargs="+", default=[1, 8])
    flags = parser.parse_args()
    configure_jax()
    run = ctd_jax.load(flags.workdir, "CtD-ZS")
    experiment, evaluation = CtdExperiment(run.settings), run.settings.evaluation
    task = experiment.scored_task("composite")
    trainer = experiment.group.trainer(task.game, task.agents, task.data)
    sampler, style_size = task.samplers[evaluation.split], task.world.stimuli.style_size
    draw = functools.partial(fixed_rounds, sampler, task.spec, evaluation.split, evaluation.rounds, style_size)
    for reuse in flags.reuse:
        scores = []
        for rounds in (draw(seed, reuse=reuse) for seed in range(flags.draws)):
            played = trainer.play(WorldRounds([task.world], [rounds], task.spec), run.selected.pair())
            for seed in (take(played, row) for row in range(len(trainer.seeds))):
                language = ctd_jax.metrics.score(seed.turns[0].word_lists, rounds.phrases, shared_concepts=True)
                scores.append([seed.correct.mean(), language["cbm"], language["exact"]])
        table = np.reshape(np.array(scores, float), (flags.draws, -1, 3))
        spreads = np.sqrt(table.var(axis=0, ddof=1).mean(axis=0))
        for key, mean, spread in zip(("acc", "cbm", "exact"), table.mean(axis=(0, 1)), spreads, strict=True):
            print(f"reuse {reuse}, {key}: {mean:.4f}, and a seed's deviation between draws is {spread:.4f}", flush=True)


if __name__ == "__main__":
    main()
