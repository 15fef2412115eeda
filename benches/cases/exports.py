"""Real XML exports, with their records repeated to size. Every value stays text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import inputs
from case import Case
from engines import lxml_, tamis_, xml2arrow_
from shapes import split
from views import by_present_leaves


@dataclass(frozen=True)
class Export:
    file: inputs.Input
    # The path of the rows' element.
    row: str
    # For each element whose children repeat, the paths from the row to their values.
    leaves: dict[str, list[str]]

    @property
    def tag(self) -> str:
        return self.row.rpartition("/")[2]


def _grown(file: str, start: bytes, stop: bytes, part: str = "") -> inputs.Input:
    return inputs.real(inputs.EXPORTS / "xml" / file, start, stop, part=part)


def _under(parent: str, names: str) -> list[str]:
    return [parent + name for name in split(names)]


_POST = (
    "Id, PostTypeId, AcceptedAnswerId, CreationDate, Score, ViewCount, Body, OwnerUserId, "
    "LastActivityDate, Title, Tags, AnswerCount, CommentCount, ContentLicense, ParentId, "
    "OwnerDisplayName, LastEditorUserId, LastEditDate, FavoriteCount, LastEditorDisplayName, "
    "ClosedDate, CommunityOwnedDate"
)
_OSM, _FIRST_WAY = "osm-josm-waterford.osm", b"<way id='33175115'"
_EDIT = "id, timestamp, user, visible, version"
_REVISION = (
    "id, parentid, timestamp, contributor/username, contributor/id, contributor/ip, comment, "
    "text/#text, sha1, model, format"
)
_LOST = "a row with repeated children loses its attributes"
EXPORTS = {
    "stackexchange": Export(
        _grown("stackexchange-posts.xml", b"<row ", b"</posts>"),
        "/posts/row",
        {"/posts": _under("@", _POST)},
    ),
    "osm-nodes": Export(
        _grown(_OSM, b"<node ", _FIRST_WAY, "nodes"),
        "/osm/node",
        {"/osm": _under("@", f"{_EDIT}, lat, lon"), "/osm/node": _under("tag/@", "k, v")},
    ),
    "osm-ways": Export(
        _grown(_OSM, _FIRST_WAY, b"</osm>", "ways"),
        "/osm/way",
        {"/osm": _under("@", _EDIT), "/osm/way": _under("", "nd/@ref, tag/@k, tag/@v")},
    ),
    "mediawiki": Export(
        _grown("mediawiki-itwiki-head.xml", b"<page>", b"</mediawiki>"),
        "/mediawiki/page",
        {"/mediawiki": split("title, ns, id, redirect/@title") + _under("revision/", _REVISION)},
    ),
    "rss": Export(
        _grown("rss-latin1.xml", b"<item>", b"</channel>"),
        "/rss/channel/item",
        {"/rss/channel": split("title, link, description, category, pubDate, feedburner:origLink")},
    ),
    "rss-rdf": Export(
        _grown("rss-rdf.xml", b"<item ", b"</rdf:RDF>"),
        "/RDF/item",
        {"/RDF": split("link, description, dc:creator, dc:date, dc:subject, prism:startingPage")},
    ),
}


def cases() -> Iterator[Case]:
    for name, export in EXPORTS.items():
        paths = [leaf for leaves in export.leaves.values() for leaf in leaves]
        engines = {
            "tamis": tamis_.read("XMLSource", row_tag=export.tag),
            "xml2arrow": xml2arrow_.leaves(export.row, export.leaves),
            "lxml": lxml_.leaves(export.tag, paths),
        }
        if name == "rss":  # It is in Latin-1, and xml2arrow reads only UTF-8.
            del engines["xml2arrow"]
        elif export.row in export.leaves:
            engines["xml2arrow"] = replace(engines["xml2arrow"], wrong=_LOST)
        compared = {name: by_present_leaves(engine, paths) for name, engine in engines.items()}
        yield Case(f"exports/{name}", export.file, compared)
