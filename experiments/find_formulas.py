"""How well `ctd find` ranks SET cards by formulas of two literals. docs/results/logical-concepts.md has the outcome.

python experiments/find_formulas.py FOLDER [--out=DIR]

FOLDER holds cards.csv and its pictures. The agents train with the defaults, and rank only the test cards. The record,
find-formulas.json, has each seed's mean average precision, and that of its worst formula.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

import ctd_jax
from ctd_jax.files import user_path, write_text
from ctd_jax.zoo.mu_goodman.formulas import OPERATIONS, all_formulas
from ctd_jax.zoo.mu_goodman.rounds import has_features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=user_path)
    parser.add_argument("--out", type=user_path, default=Path("runs/find-formulas"))
    flags = parser.parse_args()
    keys = {
        "data.source": flags.folder / "cards.csv",
        "data.group": "photograph",
        "data.backbone": "facebook/dinov2-small",
    }
    ctd_jax.run(ctd_jax.load_config("custom", keys), flags.out / "run")
    run = ctd_jax.load(flags.out / "run")
    world = run.experiment().world  # type: ignore[attr-defined]
    tested, names = world.labelled_in("test"), [*world.concepts, *OPERATIONS]
    cards, has = world.stimuli.rows[tested], has_features(world, world.objects[tested])
    splits = all_formulas(has, seed=0)
    formulas = [one for name in ("train", "validation", "unseen") for one in splits[name] if len(one.features) == 2]

    record: dict = {"cards": len(cards), "formulas": len(formulas), "seeds": list(run), "mean": [], "worst": []}
    for agents in run.values():
        precisions = []
        for formula in formulas:
            text = " ".join(names[token] for token in formula.tokens(len(world.concepts)))
            rows, scores = map(np.array, zip(*agents.receiver.find(text, cards), strict=True))
            precisions.append(average_precision_score(formula.truth(has)[rows], scores))
        record["mean"].append(float(np.mean(precisions)))
        record["worst"].append(float(min(precisions)))
    write_text(flags.out / "find-formulas.json", json.dumps(record) + "\n")
    print(record)


if __name__ == "__main__":
    main()
