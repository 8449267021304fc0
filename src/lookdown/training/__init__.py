"""Crops, presets and the one training loop."""
