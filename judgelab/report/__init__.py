"""How results look. A result lists blocks, and each renderer shows them in its own way."""
