"""Parquet files and DuckDB views."""
