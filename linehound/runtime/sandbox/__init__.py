"""Where untrusted code runs: bubblewrap, limits, and the supervision of runs."""
