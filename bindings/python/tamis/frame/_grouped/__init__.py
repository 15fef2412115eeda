"""The families of methods that a `GroupBy` inherits."""
