"""Turns a run's findings into tests that need no linehound."""
