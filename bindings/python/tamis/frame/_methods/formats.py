"""A frame as formatted text. These collect it, and pandas lays it out."""

from __future__ import annotations

from typing import Any

from tamis.frame._boundary import called_with, narrowed
from tamis.frame._methods.base import Base, FrameBase, SeriesBase


class Formats(Base):
    def _formatted(self, method: str, parameters: dict[str, Any]) -> Any:
        """Calls pandas' method, on no more columns than `columns=` names."""
        given = called_with(parameters)
        plan = narrowed(self._plan, given.get("columns")) if self.ndim == 2 else self._plan
        return getattr(self._of(plan).collect(), method)(**given)

    def to_markdown(
        self,
        buf: Any = None,
        *,
        mode: str = "wt",
        index: bool = True,
        storage_options: Any = None,
        **kwargs: Any,
    ) -> Any:
        """A table in Markdown, as text or written to `buf`. `kwargs` go to tabulate."""
        return self._formatted("to_markdown", locals())

    def to_latex(
        self,
        buf: Any = None,
        *,
        columns: Any = None,
        header: Any = True,
        index: bool = True,
        na_rep: str = "NaN",
        formatters: Any = None,
        float_format: Any = None,
        sparsify: bool | None = None,
        index_names: bool = True,
        bold_rows: bool = False,
        column_format: str | None = None,
        longtable: bool | None = None,
        escape: bool | None = None,
        encoding: str | None = None,
        decimal: str = ".",
        multicolumn: bool | None = None,
        multicolumn_format: str | None = None,
        multirow: bool | None = None,
        caption: str | tuple[str, str] | None = None,
        label: str | None = None,
        position: str | None = None,
    ) -> Any:
        """A table in LaTeX, as text or written to `buf`."""
        return self._formatted("to_latex", locals())


class FrameFormats(Formats, FrameBase):
    @property
    def style(self) -> Any:
        """pandas' `Styler` of the collected result."""
        return self.collect().style

    def to_string(
        self,
        buf: Any = None,
        *,
        columns: Any = None,
        col_space: Any = None,
        header: Any = True,
        index: bool = True,
        na_rep: str = "NaN",
        formatters: Any = None,
        float_format: Any = None,
        sparsify: bool | None = None,
        index_names: bool = True,
        justify: str | None = None,
        max_rows: int | None = None,
        max_cols: int | None = None,
        show_dimensions: bool | str = False,
        decimal: str = ".",
        line_width: int | None = None,
        min_rows: int | None = None,
        max_colwidth: int | None = None,
        encoding: str | None = None,
    ) -> Any:
        """Every row in aligned columns, as text or written to `buf`."""
        return self._formatted("to_string", locals())

    def to_html(
        self,
        buf: Any = None,
        *,
        columns: Any = None,
        col_space: Any = None,
        header: Any = True,
        index: bool = True,
        na_rep: str = "NaN",
        formatters: Any = None,
        float_format: Any = None,
        sparsify: bool | None = None,
        index_names: bool = True,
        justify: str | None = None,
        max_rows: int | None = None,
        max_cols: int | None = None,
        show_dimensions: bool | str = False,
        decimal: str = ".",
        bold_rows: bool = True,
        classes: Any = None,
        escape: bool = True,
        notebook: bool = False,
        border: int | bool | None = None,
        table_id: str | None = None,
        render_links: bool = False,
        encoding: str | None = None,
    ) -> Any:
        """A table in HTML, as text or written to `buf`."""
        return self._formatted("to_html", locals())


class SeriesFormats(Formats, SeriesBase):
    def to_string(
        self,
        buf: Any = None,
        na_rep: str = "NaN",
        float_format: Any = None,
        header: bool = True,
        index: bool = True,
        length: bool = False,
        dtype: bool = False,
        name: bool = False,
        max_rows: int | None = None,
        min_rows: int | None = None,
    ) -> Any:
        """Every label and value, as text or written to `buf`."""
        return self._formatted("to_string", locals())
