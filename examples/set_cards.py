"""From photographs of SET cards to a sender that names them: python examples/set_cards.py FOLDER

FOLDER holds cards.csv and the pictures that it lists. docs/how-to/own-data.md says where they come from.
"""

import sys
from pathlib import Path

import ctd_jax


def main(folder: Path) -> None:
    keys = {"data.source": folder / "cards.csv", "data.group": "photograph"}
    results = ctd_jax.run(ctd_jax.load_config("custom", keys), "runs/set")
    print(results.to_frame().groupby("regime")[["acc", "cbm", "single_acc"]].mean())

    sender, receiver, _ = ctd_jax.load("runs/set")[0]
    cards = sorted(folder.rglob("*.jpg"))[::40]
    print(cards[0], sender.describe_each(cards[:1])[0])
    print(sender.label(cards).head())
    for index, score in receiver.find("red striped", cards)[:5]:
        print(cards[index], round(score, 2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
