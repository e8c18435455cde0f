"""Find the column that identifies people, or other units, over several rows.

Rows of one unit are alike in most other columns. Rows of one district are alike in few.
"""

from hetmix._schema.groups.choice import find_group
