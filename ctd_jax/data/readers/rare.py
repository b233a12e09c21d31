"""Sets aside the values and tags that fewer objects have than `data.min_count`."""

import collections
import itertools

from ctd_jax.data.readers.tags import Tags


def without_rare(
    attributes: dict[str, list[str]], tags: dict[str, Tags], min_count: int
) -> tuple[dict[str, list[str]], dict[str, Tags], list[str]]:
    """Makes rare values unknown, and removes rare tags.

    Args:
        attributes: each object's value of each attribute.
        tags: the columns of tags.
        min_count: the fewest objects that a concept may have.

    Returns:
        The attributes and the tags that remain, and a note of how many went.
    """
    attributes, tags, lost = dict(attributes), dict(tags), {}
    for name, values in attributes.items():
        counts = collections.Counter(filter(None, values))
        if rare := {value for value, count in counts.items() if count < min_count}:
            attributes[name], lost[name] = ["" if value in rare else value for value in values], len(rare)
    for name, (cells, is_flag) in tags.items():
        counts = collections.Counter(itertools.chain.from_iterable(filter(None, cells)))
        if rare := {tag for tag, count in counts.items() if count < min_count}:
            kept = [cell and tuple(tag for tag in cell if tag not in rare) for cell in cells]
            tags[name], lost[name] = Tags(kept, is_flag), len(rare)
    which = ", ".join(f"{count:,} of {name}" for name, count in lost.items())
    return attributes, tags, [f"Values with fewer than {min_count:,} objects are no concepts: {which}."] * bool(lost)
