"""Learning curves as TensorBoard events."""

import collections
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import RecordWriter

from ctd_jax.files import replacing, writable

PREFIX = "events.out.tfevents."


def write_events(folder: Path, stage: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Adds the rows that are not there yet, as one more file for each seed. A file is named after its last step."""
    by_seed = collections.defaultdict(list)
    for row in rows:
        by_seed[folder / stage / f"seed-{row['seed']}"].append(row)
    for place, own in by_seed.items():
        written = max((int(path.name.removeprefix(PREFIX)) for path in place.glob(f"{PREFIX}*")), default=-1)
        if new := [row for row in own if row["step"] > written]:
            with writable(folder), replacing(place / f"{PREFIX}{new[-1]['step']:010}") as draft:
                writer = RecordWriter(str(draft))
                for row in new:
                    values = [
                        Summary.Value(tag=f"{stage}/{name}", simple_value=float(value))
                        for name, value in row.items()
                        if name not in ("seed", "step") and value
                    ]
                    event = Event(wall_time=time.time(), step=row["step"], summary=Summary(value=values))
                    writer.write(event.SerializeToString())
                writer.close()
