"""Shows what a run would read from a user's data: concepts with their counts, splits, and a contact sheet."""

from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont
from rich import box
from rich.console import Console
from rich.table import Table

from ctd_jax.data.kinds import count_concepts
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.splits import SPLITS
from ctd_jax.data.survey import Survey, range_notes, take_survey
from ctd_jax.files import replacing, writable
from ctd_jax.settings import DataSettings

SHEET_ROWS, SHEET_COLUMNS = 100, 12
CELL, GAP, LABEL = 72, 4, 220


def inspect(data: DataSettings, sheet: Path, console: Console) -> None:
    """Logs the warnings that a run would. It fetches no backbone."""
    survey = take_survey(data)
    pictures = survey.dataset.inputs if isinstance(survey.dataset.inputs, Pictures) else None
    phrases = survey.splits.phrases
    objects, concepts = survey.labels.objects, survey.labels.concepts
    console.print(f"{len(objects):,} {'pictures' if pictures else 'objects'}, {len(concepts):,} concepts")
    for note in (*survey.notes, *(range_notes(pictures) if pictures else ())):
        console.print(f"  {note}")
    if phrases["train"].shape[1] > 1 and all(map(len, phrases.values())):
        console.print("  Phrases: " + ", ".join(f"{len(phrases[split]):,} {split}" for split in SPLITS))
    else:
        console.print("  No phrase can be held out, so only D applies.")
    console.print(_counts(survey), soft_wrap=False)
    if pictures:
        with writable(sheet), replacing(sheet) as draft:
            _contact_sheet(survey, pictures, survey.inputs, data.seed).save(draft, "PNG")
        cut = f", for the first {SHEET_ROWS} concepts" * (len(survey.labels.concepts) > SHEET_ROWS)
        console.print(f"Contact sheet: {sheet}{cut}")


def _counts(survey: Survey) -> Table:
    homes, subsets = survey.splits.homes, {"objects": survey.labels.objects}
    subsets |= {} if homes is None else {split: survey.labels.objects[homes == n] for n, split in enumerate(SPLITS)}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column("concept", overflow="fold")
    for name in subsets:
        table.add_column(name, justify="right")
    columns = [count_concepts(rows, len(survey.labels.concepts)) for rows in subsets.values()]
    for concept, *counts in zip(survey.labels.concepts, *columns, strict=True):
        table.add_row(concept, *(f"{count:,}" for count in counts))
    return table


def _contact_sheet(survey: Survey, pictures: Pictures, pixels: np.ndarray | None, seed: int) -> Image.Image:
    """Has a row of random pictures for each concept: the `pixels` that agents would see, if there are any."""
    concepts, rng = survey.labels.concepts[:SHEET_ROWS], np.random.default_rng(seed)
    sheet = Image.new("RGB", (LABEL + SHEET_COLUMNS * (CELL + GAP), len(concepts) * (CELL + GAP) + GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 14)
    for concept, name in enumerate(concepts):
        top, label = GAP + concept * (CELL + GAP), " ".join(name.split())
        while pen.textlength(label, font) > LABEL - 3 * GAP:
            label = label[: min(len(label) - 2, LABEL)] + "…"
        pen.text((2 * GAP, top + CELL // 2), label, "black", font, anchor="lm")
        rows = rng.permutation(np.flatnonzero((survey.labels.objects == concept).any(axis=1)))[:SHEET_COLUMNS]
        for place, row in enumerate(rows.tolist()):
            image = (
                pictures.thumbnail(row, CELL) if pixels is None else Image.fromarray(pixels[row]).resize((CELL, CELL))
            )
            sheet.paste(
                image, (LABEL + place * (CELL + GAP) + (CELL - image.width) // 2, top + (CELL - image.height) // 2)
            )
    return sheet
