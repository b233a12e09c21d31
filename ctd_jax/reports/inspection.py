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
from ctd_jax.data.readers.input_columns import Media
from ctd_jax.data.readers.texts import Texts, shortened
from ctd_jax.data.splits import SPLITS
from ctd_jax.data.survey import Survey, take_survey
from ctd_jax.files import replacing, writable
from ctd_jax.settings import DataSettings

SHEET_ROWS, SHEET_COLUMNS = 100, 12
CELL, GAP, LABEL = 72, 4, 220
SCREEN = 24  # The most attributes and concepts that each get a line. With more, an attribute has one line in all.
MAX_ATTRIBUTES, MAX_NOTES, EXAMPLES = 10, 6, 2


def inspect(data: DataSettings, sheet: Path, console: Console, in_full: bool = False) -> None:
    """Prints about a screenful, or every note and concept `in_full`. It warns as a run would, and fetches no model."""
    survey = take_survey(data)
    inputs, (attributes, concepts, objects, _) = survey.dataset.inputs, survey.labels
    kind = inputs.medium.plural if isinstance(inputs, Media) else "objects"
    console.print(f"{len(objects):,} {kind}, {len(concepts):,} concepts")

    notes = list(survey.source_notes)
    if not in_full and len(notes) > MAX_NOTES:
        notes[MAX_NOTES - 1 :] = [f"{len(notes) - MAX_NOTES + 1:,} more notes; --all shows them."]
    by_concept = in_full or len(attributes) + len(concepts) <= SCREEN
    for note in (*notes, *(survey.value_notes if by_concept else ()), *survey.split_notes, _phrase_note(survey)):
        console.print(f"  {note if in_full else shortened(note, 3 * console.width)}")
    if isinstance(inputs, Texts):
        for row in np.random.default_rng(data.seed).permutation(len(inputs))[:EXAMPLES].tolist():
            console.print(f"  {shortened(f'{inputs.names[row].capitalize()}: {inputs.texts[row]}', console.width - 2)}")

    console.print(_by_concept(survey) if by_concept else _by_attribute(survey), soft_wrap=False)
    if not by_concept:
        rest = len(attributes) - MAX_ATTRIBUTES
        console.print(f"{rest:,} more attributes. " * (rest > 0) + "--all lists every concept, with its splits.")
    if isinstance(inputs, Pictures):
        with writable(sheet), replacing(sheet) as draft:
            _contact_sheet(survey, inputs, survey.inputs, data.seed).save(draft, "PNG")
        cut = f", for the first {SHEET_ROWS} concepts" * (len(concepts) > SHEET_ROWS)
        console.print(f"Contact sheet: {sheet}{cut}")


def _phrase_note(survey: Survey) -> str:
    phrases = survey.splits.phrases
    if phrases["train"].shape[1] > 1 and all(map(len, phrases.values())):
        return "Phrases: " + ", ".join(f"{len(phrases[split]):,} {split}" for split in SPLITS)
    return "No phrase can be held out, so only D applies."


def _by_concept(survey: Survey) -> Table:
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


def _by_attribute(survey: Survey) -> Table:
    attributes, concepts, objects, unknown = survey.labels
    counts = count_concepts(objects, len(concepts))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for name in ("attribute", "values", "unknown", "commonest", "rarest"):
        table.add_column(name, justify="right" if name in ("values", "unknown") else "left", no_wrap=True)
    for attribute, blanks in zip(attributes[:MAX_ATTRIBUTES], unknown.sum(axis=0), strict=False):
        ranked = sorted(attribute.concepts, key=lambda concept: -counts[concept])
        ends = (f"{shortened(attribute.value_of(concepts[n]), 13)} ({counts[n]:,})" for n in (ranked[0], ranked[-1]))
        table.add_row(shortened(attribute.name, 16), f"{len(ranked):,}", f"{blanks:,}", *ends)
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
