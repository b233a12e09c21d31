"""The section `data` of the config: what is read, and how it is split."""

from dataclasses import dataclass, field

from ctd_jax.settings.options import NO_KEY, one_of, within


@dataclass(frozen=True)
class DataSettings:
    source: str = ""
    """MNIST: `sample` (the config's default), `tfds` or a folder of IDX files. COCO: `tfds` or a folder. Custom: a
    table, a folder of pictures or sounds, or an `.npz` file."""
    seed: int = within(0, 0, 2**31 - 1)
    """Fixes the splits and the scored rounds, for all seeds alike."""
    strict_holdout: bool = False
    """Keeps the held-out combinations out of DECOMPOSE too. Your own data always have this."""
    mirror_distractors: bool = False
    """MNIST: 73 may be a distractor for 37. The config `mnist` has it on."""
    blank_digit: bool = False
    """MNIST: DECOMPOSE shows a digit beside a blank."""
    concept_per_place: bool = False
    """MNIST: a digit on the left and the same on the right are two concepts, which makes twenty."""
    mixed_lengths: bool = False
    """Composite phrases have anything from one concept to all of them."""
    shift: int = within(2, 0, 8)
    """MNIST: training moves each digit by up to this many pixels."""
    backbone: str = ""
    """Custom and COCO: the [pretrained network](inputs.md#backbones) that reads the pictures, texts or sounds. By
    default COCO has `microsoft/resnet-50`, texts have MiniLM, and other pictures and sounds have none."""
    attributes: str = ""
    """Custom: the columns that are attributes, between commas; by default all that have no other use."""
    image_size: int = within(48, 16, 512)
    """Custom: the side to which pictures are scaled."""
    jitter: float = within(0.0, 0, 3)
    """Custom: at 1, training moves a picture by up to a twelfth of its side, and changes its brightness by 30% and each
    colour by 10%."""
    pattern: str = ""
    """Custom: [names the parts](data-files.md#patterns) of the files' paths, as in `{colour}-{shape}`."""
    image_column: str = ""
    """Custom: the column of pictures, if it is not found by itself, or a [template](data-files.md#paths) for their
    paths. `none` reads no pictures."""
    group: str = ""
    """Custom: a column whose rows stay in one [split](splits.md#splits)."""
    split: str = ""
    """Custom: the column with [your own splits](data-files.md#your-splits), if it is not found by itself. `none` sets
    them aside."""
    bins: str = ""
    """Custom: columns of [numbers to cut into ranges](data-files.md#measurements)."""
    features: str = ""
    """Custom: columns of numbers that are the input."""
    tags: str = ""
    """Custom: columns of lists of tags, or of 0 and 1."""
    values: str = "8,4"
    """Values: how many each attribute has. Up to 64 attributes and 2,000 values in all."""
    held_out: float = within(0.2, 0, 0.9)
    """Values: the share of combinations that training lacks, half for validation and half for test. At 0 every split
    has all."""
    power_law: float = within(0.0, 0, 10)
    """Training asks for the phrase of rank r in proportion to r to the minus this power. Scoring asks for all equally
    often."""
    labels_optional: bool = field(default=False, metadata=NO_KEY)  # So it is without an oracle.
    wide_input: bool = False
    """THING: the paper's 270 numbers for an object, in place of 50. Its trained agents take such arrays, and no names
    of concepts."""
    missing: str = "auto"
    """Custom: the marks of an [unknown value](data-files.md#unknown-values), between commas. Empty keeps them all as
    values."""
    empty_tags: str = one_of("auto", "none", "unknown")
    """Custom: whether an empty cell of [tags](data-files.md#tags) means `none` or `unknown`, where that is unclear."""
    sheet: str = ""
    """Custom: the sheet to read, if a spreadsheet has several with data."""
    split_mirrors: bool = False
    """MNIST: the numbers are split at random, so 37 and 73 may be in different splits. The config `mnist` has it on."""
    text_column: str = ""
    """Custom: the column of [texts](inputs.md#text), if it is not called `text`. `none` reads no texts."""
    audio_column: str = ""
    """Custom: the column of [sounds](inputs.md#sound), if it is not found by itself, or a template for their paths.
    `none` reads no sounds."""
    columns: str = ""
    """Custom: the names of the columns, between commas, for a table with no header."""
    exclude: str = ""
    """Custom: the pictures or sounds to [leave out](data-files.md#paths), by their names, between commas."""
    min_count: int = within(1, 1, 10**6)
    """Custom: a [value or tag](data-files.md#rare-values) that fewer objects have is no concept."""
    out_of_distribution: bool = False
    """Values: tests on the pairs that contain a 0, which [no stage trains on](out-of-distribution.md). All of
    `data.held_out` is then for validation."""
