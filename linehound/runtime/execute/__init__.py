"""Runs a test on each side, and compares what happened."""
