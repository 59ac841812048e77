"""The limits on what is read, and the sizes at which it is read and counted in another way."""

MOST_SEGMENTS = 1_000
MOST_STRATA = 100_000
MOST_COMBINATIONS = 50_000  # These are of the groups, segments and periods that occur.
MOST_GROUPS_IN_STRATA = 1_000_000  # These are the combinations that occur once strata are added.
MOST_GROUPS_TIMES_STRATA = 5_000_000
LONGEST_ROW = 2_000_000  # This is in characters.
MOST_COLUMNS = 20_000  # This limits the keys of a JSON file.
JSON_ARRAY_CHARACTERS = 100_000_000  # An array is held in memory whole, and JSON Lines is not.
ARCHIVE_BYTES = 2_000_000_000  # This is the unpacked size of the table in a zip file.
HEADER_WITHIN = 100  # The header must be within this many rows.
WORKBOOK_BYTES = 600_000_000  # This is the unpacked size.
WORKBOOK_CELLS = 10_000_000
MOST_JOINED_ROWS = 20_000_000  # The table of `join` is held in memory.
MOST_PEOPLE = 1e15  # One row may stand for this many. Whole numbers are exact up to here.

MOST_QUANTILE_VALUES = 5_000_000  # This is for a numeric `given` column of a file.

SUMMED_BYTES = 1_000_000  # In a file up to this size, the last row is compared with the sums.
SMALL_BYTES = 1_000_000  # Python splits this much text sooner than it imports pyarrow.
BLOCK_CHARACTERS = 1_900_000  # Arrow splits this much text at once. It is under the longest row.
HELD_BYTES = 64_000_000  # Text of up to this size is split only once for several passes.
BATCH_ROWS = 1_000_000  # So many rows of a table with types are counted at once.
EXACT_ROWS = 5_000_000  # Above this, the scores of a file or a relation may be binned.
QUICK_ROWS = 200_000  # Above this, so may the replicates of an audit's.
FEW_LEVELS = 500_000  # They are not, if they make only this many levels.
MOST_LEVELS = 1_500_000  # Bins are widened until they make no more than this.
GROUP_CELLS = 4_000_000  # A row group of Parquet that `apply` writes has about so many cells.
