"""Sizes past which input is refused. docs/data.md states them."""

FILE_BYTES = 256 * 2**20  # once unpacked
ITEM_CHARACTERS = 1_000_000
YAML_BYTES = 2**20
YAML_DEPTH = 32
YAML_VALUES = 100_000  # with aliases expanded
