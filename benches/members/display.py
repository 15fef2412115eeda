"""Showing a frame, and handing it to other libraries."""

import io

import numpy as np

from members import Case


def info(d):
    d.info(buf=(text := io.StringIO()), memory_usage=False)
    return text.getvalue().partition("\n")[2]


def plotted(draw):
    """A case that draws on axes of its own, and gives the range of the data in them."""

    def body(d):
        from matplotlib.figure import Figure

        draw(d, axes := Figure().subplots())
        return axes.dataLim.get_points()

    return Case(body, largest=10)


CASES = {
    # polars is left out of these, since it shows a table in another way.
    "str": lambda d: str(d),
    "str of a Series": lambda d: str(d.x),
    "str of a filter": lambda d: str(d[d.x > 1]),
    "str of a sort": lambda d: str(d.sort_values("x")),
    "str of a file": lambda pd, csv: str(pd.read_csv(csv)),
    "_repr_html_": lambda d: d._repr_html_(),
    "info": info,
    "memory_usage": lambda d: d[["id", "x", "f", "b", "t"]].memory_usage(),
    "nbytes": lambda d: d.x.nbytes,
    "axes": lambda d: tuple(d.axes),
    "array": lambda d: d.x.array,
    "to_numpy": Case(lambda d: d[["x", "f"]].to_numpy(), lambda d: d["x", "f"].to_numpy()),
    "to_records": lambda d: d[["i", "x"]].to_records(),
    "to_string": Case(lambda d: d.to_string(), largest=0.1),
    "to_html": Case(lambda d: d.to_html(), largest=0.1),
    "to_markdown": Case(lambda d: d.to_markdown(), largest=0.1),
    "to_latex": Case(lambda d: d.to_latex(), largest=0.1),
    "style": Case(lambda d: d.style.set_uuid("u").to_html(), largest=0.1),
    "plot": plotted(lambda d, axes: d.plot(x="id", y="x", ax=axes)),
    "hist": plotted(lambda d, axes: d.hist("x", ax=axes)),
    "boxplot": plotted(lambda d, axes: d.boxplot("x", ax=axes)),
    "groupby.plot": plotted(lambda d, axes: d.groupby("c").x.plot(ax=axes)),
    "numpy.where": Case(
        lambda d: d.assign(y=np.where(d.x > 1, "high", "low")).y,
        lambda d, pl: d.select(
            pl.when(pl.col("x") > 1).then(pl.lit("high")).otherwise(pl.lit("low"))
        ),
    ),
    "numpy.select": Case(
        lambda d: d.assign(y=np.select([d.b, d.x > 1], [d.x, d.f], 0)).y,
        lambda d, pl: d.select(pl.when("b").then("x").when(pl.col("x") > 1).then("f").otherwise(0)),
    ),
    "numpy.percentile": lambda d: np.percentile(d.x, [10, 90]),
}
