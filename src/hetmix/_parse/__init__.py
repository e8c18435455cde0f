"""From frames and text to values: numbers, dates and levels."""

from hetmix._parse import name_heuristics
from hetmix._parse.bad_cells import BadCells, bad_cells, raise_together
from hetmix._parse.dates import ISO, LOCAL, is_date_format, parse_dates
from hetmix._parse.day_counts import (
    COMPACT_MONTH,
    COUNTS,
    are_midnights,
    are_recent,
    from_counts,
    plausible_counts,
)
from hetmix._parse.detect_format import (
    LABELS,
    TextFormat,
    ambiguous,
    convention_of,
    detect_text_format,
    is_value,
    may_be_value,
)
from hetmix._parse.detect_time import are_times_of_day
from hetmix._parse.durations import DAY, HOURS, MINUTES, TIME_OF_DAY, day_start, quietest_format
from hetmix._parse.frame import (
    ORIGIN,
    Frame,
    as_frame,
    check_dense,
    check_not_empty,
    is_dask,
    is_dask_table,
    locator,
)
from hetmix._parse.level_matching import (
    NUMBER,
    SPECIAL_MISSING,
    are_one_label,
    as_level,
    is_missing_word,
    label_key,
    match_levels,
    match_variants,
)
from hetmix._parse.level_order import find_order
from hetmix._parse.numbers import (
    CURRENCY,
    DURATIONS,
    LIMIT_RULES,
    MARKS,
    PLAIN,
    QUANTITY,
    UNIT,
    limit_rule,
    matches,
    parse_numbers,
    split_format,
    with_non_ascii,
)
from hetmix._parse.raw_column import (
    EncodedText,
    Labels,
    RawColumn,
    as_usual_text,
    broken_text,
    floats,
    is_code,
    is_text,
    with_int32_codes,
)
from hetmix._parse.row_labels import in_one_order
from hetmix._parse.spelling import Spelling
from hetmix._parse.string_column import GUARDED, PADDING, StringColumn, are_whole, distinct_cells
from hetmix._parse.tags import are_tags, are_ticked_codes, separator_of, split_tags
