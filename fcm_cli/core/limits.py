"""Sizes past which input is refused. docs/files.md lists them."""

MAX_COLUMNS = 20_000
MAX_CLUSTERS = 2_000
MAX_CELL_CHARS = 1 << 20
MAX_LINE_CHARS = 1 << 24
MAX_GRID_NODES = 1 << 20
MAX_MATRIX_CELLS = 1 << 24  # all clusters' d × d matrices together
MAX_RULES = 500
MAX_RULE_TERMS = 5_000  # rules × (inputs + 1)

# Within these, a scaled, squared and weighted value still fits a float.
MAX_MAGNITUDE = 1e50
MIN_MAGNITUDE = 1e-50
