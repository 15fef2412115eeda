"""Pipelines as the tables of other engines. Each module needs the engine that it is named for."""
