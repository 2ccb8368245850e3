"""The Parquet event log of a run, and the DuckDB views over it."""
