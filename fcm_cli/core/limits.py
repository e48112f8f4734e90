"""Sizes past which input is refused. docs/input.md lists them."""

MAX_COLUMNS = 20_000
MAX_CLUSTERS = 2_000
MAX_LEVELS = 10_000  # the distinct values of a column that is read as a category
MAX_NAME_CHARS = 200
MAX_CELL_CHARS = 1 << 20
MAX_LINE_CHARS = 1 << 24
MAX_WORKBOOK_BYTES = 2_000_000_000  # unpacked
MAX_SHEET_CELLS = 100_000_000  # from A1 to the last row and column that hold anything
MAX_TRANSPOSED_CELLS = 50_000_000
MAX_PIVOT_CELLS = 100_000_000  # things × levels
MAX_COUNTED_CELLS = 200_000_000  # of a table, in choosing its features
MAX_PIXELS = 1_000_000_000
MAX_ROUNDS = 100  # of smoothing
MAX_GRID_NODES = 1 << 20
MAX_MATRIX_CELLS = 1 << 24  # all clusters' d × d matrices together
MAX_RULES = 500
READABLE_RULES, READABLE_CONDITIONS = 8, 4
MAX_CLASSES = 50
LEAST_CHANCE = 1e-3  # of a class, under readable rules
MAX_RULE_TERMS = 5_000  # rules × (inputs + 1)

# Within these, a scaled, squared and weighted value still fits a float.
MAX_MAGNITUDE = 1e50
MIN_MAGNITUDE = 1e-50
MAX_STORED = 10 * MAX_MAGNITUDE  # of a stored number in the data's units
MAX_SCALED = 1e3 * MAX_MAGNITUDE / MIN_MAGNITUDE  # of a stored number in the prepared space

LEAST_EXPONENT = -700.0  # below it, exp is slow and as good as 0
ROUNDING = 1e-13  # values that differ by a smaller share of their size are the same value
