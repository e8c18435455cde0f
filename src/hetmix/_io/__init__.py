"""Users' files: reading them whole or in batches, and writing tables."""

from hetmix._io.batches.size import can_batch, is_large
from hetmix._io.convert.as_fitted import schema_as_fitted
from hetmix._io.fill.fill import Fill
from hetmix._io.fill.original import Original
from hetmix._io.options import Options
from hetmix._io.read import names_in, read_table
from hetmix._io.source import OpenTable, open_file
from hetmix._io.workbook import write_workbook
from hetmix._io.write import check_table_ending, write_tables
