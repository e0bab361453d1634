"""Reading a user's table, in whichever form it was saved."""

from vlbench.data.tables.columns import ColumnError
from vlbench.data.tables.reader import read_entries, read_table
from vlbench.data.tables.workbooks import SheetError

__all__ = ["ColumnError", "SheetError", "read_entries", "read_table"]
