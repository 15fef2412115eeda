"""Runs a user's functions: on each value, on each row, on whole columns and on groups.

A function that can be compiled becomes part of the plan. Any other runs at the call, as it does in
pandas, on batches of only the columns that it needs. Its results are then held, and lined up with
the rows by position.
"""
