"""Sizes past which input is refused. docs/data.md states them."""

from judgelab.errors import InputError

FILE_BYTES = 256 * 2**20  # once unpacked
ROWS = 2**20  # as in Excel
COLUMNS = 2**14  # as in Excel
CELLS = 6_000_000  # blank ones too
ITEM_CHARACTERS = 1_000_000
LINE_CHARACTERS = 8_000_000  # room for the largest item in \uXXXX escapes
YAML_BYTES = 2**20
YAML_DEPTH = 32
YAML_VALUES = 100_000  # with aliases expanded


def check_size(name: object, size: int, limit: int = FILE_BYTES) -> None:
    if size > limit:
        raise InputError(f"{name} is over the limit of {limit // 2**20} MiB once unpacked; split it")


def check_shape(name: object, rows: int, columns: int, cells: int) -> None:
    if rows > ROWS:
        passed = f"{ROWS:,} rows"
    elif columns > COLUMNS:
        passed = f"{COLUMNS:,} columns"
    elif cells > CELLS:
        passed = f"{CELLS:,} cells"
    else:
        return
    raise InputError(
        f"{name} is over the limit of {passed}, blank ones included; delete what is not needed, or split it"
    )
