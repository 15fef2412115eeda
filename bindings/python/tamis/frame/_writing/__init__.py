"""Writing files and tables as pandas lays them out. The rows stream through sinks."""
