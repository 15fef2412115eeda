"""`Series.str`."""

from __future__ import annotations

from tamis.frame._text.editing import Editing
from tamis.frame._text.pieces import Pieces
from tamis.frame._text.searching import Searching


class TextMethods(Editing, Pieces, Searching):
    """Null stays null, except that a test gives `na` for it, which is False unless given."""
