"""Validated ETL: a pipeline with a model and hooks, run in the background or on several workers."""
