"""A drawn scene with labels, for the demo."""
