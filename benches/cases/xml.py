"""General XML to Arrow: child elements, attributes, and real documents repeated to size."""

from collections.abc import Iterator

import writers
from case import Case
from engines import crxml_, lxml_, tamis_, xml2arrow_
from inputs import Input, real
from job import Job
from shapes import ESCAPES, ORDERS
from views import by_leaves

_VOTES = Job(
    {
        "Id": "int",
        "PostId": "int",
        "VoteTypeId": "text",
        "CreationDate": "datetime",
        "UserId": "int",
    },
    where=("VoteTypeId", "3"),
    keep=("Id", "PostId", "CreationDate", "UserId"),
)
_SITEMAP = {"/urlset": ["loc", "lastmod"], "/urlset/url/image": ["image:image/image:loc"]}
_CITATION = "/PubmedArticleSet/PubmedArticle/MedlineCitation"
_PUBMED = {
    "/PubmedArticleSet": ["MedlineCitation/PMID/#text", "MedlineCitation/Article/ArticleTitle"],
    f"{_CITATION}/Article/AuthorList": [
        f"MedlineCitation/Article/AuthorList/Author/{leaf}"
        for leaf in ("LastName", "ForeName", "AffiliationInfo/Affiliation")
    ],
    f"{_CITATION}/MeshHeadingList": [
        "MedlineCitation/MeshHeadingList/MeshHeading/DescriptorName/#text"
    ],
}


def cases() -> Iterator[Case]:
    yield from _children("elements", writers.xml(ORDERS), ORDERS.job)
    yield from _attributes("attributes", writers.xml(ORDERS, attributes=True), ORDERS.job, "rows")
    yield from _children("shuffled", writers.xml(ORDERS, shuffle=True), ORDERS.job)
    yield from _children("escapes", writers.xml(ESCAPES), ESCAPES.job)
    votes = real("xml/stackexchange-votes.xml", b"<row ", b"</votes>")
    yield from _attributes("votes", votes, _VOTES, "votes")
    yield _nested(
        "sitemap",
        real("xml/sitemap-yoast.xml", b"<url>", b"</urlset>"),
        "/urlset/url",
        _SITEMAP,
        "compares the values of every leaf; the peers return them flat.",
    )
    yield _nested(
        "pubmed",
        real("xml/pubmed-one-article.xml", b"<PubmedArticle>", b"</PubmedArticleSet>"),
        "/PubmedArticleSet/PubmedArticle",
        _PUBMED,
        "Tamis reads the whole record; the peers read only the six leaves that are compared.",
    )


def _children(name: str, file: Input, fused: Job) -> Iterator[Case]:
    for variant, job in fused.variants().items():
        engines = {
            "tamis": tamis_.read("XMLSource", job),
            "xml2arrow": xml2arrow_.read(job),
            "lxml": lxml_.children(job),
        }
        yield Case(f"xml/{name}/{variant}", file, engines)


def _attributes(name: str, file: Input, fused: Job, root: str) -> Iterator[Case]:
    for variant, job in fused.variants().items():
        engines = {
            "tamis": tamis_.read("XMLSource", job),
            "crxml": crxml_.read(job, "row"),
            "xml2arrow": xml2arrow_.read(job, f"/{root}/row", attributes=True),
        }
        yield Case(f"xml/{name}/{variant}", file, engines)


def _nested(name: str, file: Input, row: str, tables: dict[str, list[str]], note: str) -> Case:
    tag = row.rpartition("/")[2]
    paths = [leaf for leaves in tables.values() for leaf in leaves]
    engines = {
        "tamis": by_leaves(tamis_.read("XMLSource", row_tag=tag), paths),
        "xml2arrow": xml2arrow_.leaves(row, tables),
        "lxml": lxml_.leaves(tag, paths),
    }
    return Case(f"xml/{name}/full", file, engines, note)
