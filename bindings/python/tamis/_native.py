"""Stands in for the compiled module, which Python prefers to this file once it has been built.

It also lets import-linter, which reads only source files, see `tamis._native` as a module.
"""

raise ImportError("tamis._native has not been built; in a checkout, run ./just build")
