"""Frames of text files and workbooks, with pandas' arguments.

The `**options` of a reader are those of its source, such as `source_column=`.
"""

from tamis.frame.text_readers.delimited import read_csv, read_table
from tamis.frame.text_readers.documents import read_json, read_xml
from tamis.frame.text_readers.fixed_width import read_fwf
from tamis.frame.text_readers.workbooks import FIRST_SHEET, ExcelFile, read_excel

__all__ = [
    "FIRST_SHEET",
    "ExcelFile",
    "read_csv",
    "read_excel",
    "read_fwf",
    "read_json",
    "read_table",
    "read_xml",
]
