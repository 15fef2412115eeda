"""The methods of DataFrame and Series, a family to a file.

A method has pandas' signature, refuses what only pandas supports, and leaves the work to a
function of a `Plan`. A file has a class for what the two share, and one for each where they differ.
"""
