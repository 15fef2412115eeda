"""Time series: zones, periods, offsets, bins, and windows of rows or of time."""
