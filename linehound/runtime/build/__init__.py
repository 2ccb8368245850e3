"""Builds a revision with instrumentation, and knows what the build made."""
