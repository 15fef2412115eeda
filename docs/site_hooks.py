"""Makes a page of the site from each file outside docs/ that the manual links to.

The Markdown thus keeps links that work in a clone. The README becomes the home page.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
#: The first branch consumes fenced code, so that nothing in it is taken for a link.
LINK = re.compile(r"^(`{3,}).*?^\1$|\]\((?!\w+:)(?P<path>[^)#\s]+)", re.MULTILINE | re.DOTALL)


def place(path):
    """Where a file of the repository goes in the site."""
    if path == "README.md":
        return "index.md"
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return f"repository/{path.removeprefix('.').removesuffix('.md')}.md"


def as_page(path):
    """The file as Markdown with the site's links, and the files that it links to."""
    text = (ROOT / path).read_text(encoding="utf-8")
    if not path.endswith(".md"):
        return f"# `{path}`\n\n````{Path(path).suffix[1:]}\n{text}\n````\n", []
    targets = []

    def relink(match):
        if not match["path"]:
            return match[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), match["path"]))
        targets.append(target)
        return "](" + posixpath.relpath(place(target), posixpath.dirname(place(path)) or ".")

    return LINK.sub(relink, text), targets


def on_files(files, config):
    waiting = ["README.md", *(f"docs/{page.src_uri}" for page in files.documentation_pages())]
    seen = set(waiting)
    while waiting:
        path = waiting.pop()
        text, targets = as_page(path)
        if page := files.get_file_from_path(place(path)):
            page.content_string = text
        else:
            files.append(File.generated(config, place(path), content=text))
        for target in sorted(set(targets) - seen):
            seen.add(target)
            # MkDocs reports the link to a file that is missing.
            if not target.startswith(("docs/", "../")) and (ROOT / target).is_file():
                waiting.append(target)
    return files
