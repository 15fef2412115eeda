"""Each library at its best fair setting, a module for each.

A library is imported inside `prepare`, so that only the process which measures it loads it.
"""
