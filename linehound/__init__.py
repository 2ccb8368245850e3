"""Regression inputs for C and C++ commits, proved by running them."""

__version__ = "0.1.0"
