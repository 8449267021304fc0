"""Matching and average precision."""
