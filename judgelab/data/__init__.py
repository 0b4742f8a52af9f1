"""Reading items, golden sets and ratings; writing tables; the workspace."""
