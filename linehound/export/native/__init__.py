"""Adds a case to the project's own test suite, as a patch."""
