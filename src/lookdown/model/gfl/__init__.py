"""The horizontal heads, which describe each side of a box by a distribution (Generalized Focal Loss)."""
