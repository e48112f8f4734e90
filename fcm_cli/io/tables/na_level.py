"""Where `NA` is a level, such as North America or Namibia, and not a missing cell."""

import pyarrow as pa

from fcm_cli.io.tables.cells import matches

WORLD = r"(?i)^(europe|asia|asia.pacific|africa|oceania|(south|latin) america|emea|apac|latam)$"
CODE = r"^[A-Z]{2,5}$"
ANSWER = r"^(YES|NO|LOW|OFF|POS|NEG|BAD)$"


def na_is_a_level(levels: pa.ChunkedArray) -> bool:
    """By a category's other `levels`: are they parts of the world, or short codes in capitals?"""
    if not matches(levels, CODE).all():
        return bool(matches(levels, WORLD).any())
    short = matches(levels, r"^.{2,3}$") & ~matches(levels, ANSWER)  # NO is Norway only among such
    return bool(short.any() or matches(levels, WORLD).any())
