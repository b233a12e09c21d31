"""Draws 900 pictures of assorted sizes, and the table that describes them.

python examples/draw_objects.py runs/drawn
ctd run --config=custom --config.data.source=runs/drawn/objects.csv
"""

import csv
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

COLOURS = {"red": 5, "green": 3, "blue": 3, "gold": 2, "white": 1}  # Unbalanced, as real tables are.
SHAPES = ("disc", "ring", "bar", "post")
SIDES = {"left": 0.3, "right": 0.7}


def draw(rng: random.Random, colour: str, shape: str, side: str) -> Image.Image:
    size = rng.randint(60, 120)
    image = Image.new("RGB", (size, size))
    x, y, radius = (size * share for share in (SIDES[side] + rng.uniform(-0.05, 0.05), rng.uniform(0.3, 0.7), 0.2))
    width, height = radius / (3 if shape == "post" else 1), radius / (3 if shape == "bar" else 1)
    box, pen = (x - width, y - height, x + width, y + height), ImageDraw.Draw(image)
    if shape in ("bar", "post"):
        pen.rectangle(box, colour)
    else:
        pen.ellipse(box, colour if shape == "disc" else None, colour, size // 20)
    return image


def main(folder: Path, count: int = 900) -> None:
    rng = random.Random(0)
    (folder / "pictures").mkdir(parents=True)
    with (folder / "objects.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "colour", "shape", "side"])
        for number in range(count):
            row = rng.choices(list(COLOURS), list(COLOURS.values()))[0], rng.choice(SHAPES), rng.choice(list(SIDES))
            draw(rng, *row).save(folder / f"pictures/{number}.png")
            table.writerow([f"pictures/{number}.png", *row])


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/drawn"))
