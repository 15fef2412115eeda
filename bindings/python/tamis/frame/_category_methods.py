"""`Series.cat`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from tamis.frame import _run
from tamis.frame._arguments import no_attribute
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._boundary import collected
from tamis.frame._categories import Categories
from tamis.frame._wrapping import as_series

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.series import Series


class CategoryMethods(NoNewAttributes):
    """`Series.cat`."""

    def __init__(self, series: Series) -> None:
        if series._column.categories is None:
            raise AttributeError("Can only use .cat accessor with a 'category' dtype")
        self._series, self._own = series, series._column.categories

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("Series.cat", name)

    @property
    def categories(self) -> pd.Index:
        """The values that it can have, in their order."""
        return self._own.shown

    @property
    def ordered(self) -> bool:
        """Whether that order means anything."""
        return self._own.ordered

    @property
    def codes(self) -> Series:
        """The position of each value's category, or -1."""
        plan = self._series._plan
        bits = next(bits for bits in (8, 16, 32) if len(self.categories) < 2 ** (bits - 1) - 1)
        found = self._own.codes(plan, self._series._column)
        return as_series(plan, plan.apply(lambda x: x.fill_null(-1).cast(f"int{bits}"), found))

    def as_ordered(self) -> Series:
        """With the categories ordered as they are listed."""
        return self._with(self._own.with_order(True))

    def as_unordered(self) -> Series:
        """With the same categories, in no order."""
        return self._with(self._own.with_order(False))

    def add_categories(self, new_categories: Any) -> Series:
        """With more categories, after the others."""
        return self._with(_of(self._sample().add_categories(collected(new_categories))))

    def reorder_categories(self, new_categories: Any, ordered: bool | None = None) -> Series:
        """With the same categories in another order."""
        changed = self._sample().reorder_categories(collected(new_categories), ordered)
        return self._with(_of(changed))

    def remove_categories(self, removals: Any) -> Series:
        """Without these categories, whose values become null."""
        return self._recoded(self._sample().remove_categories(collected(removals)))

    def remove_unused_categories(self) -> Series:
        """With only the categories that occur, which takes a pass."""
        plan = self._series._plan
        groups = plan.group([self._series._column], dropna=True)
        used = _run.table(groups, [self._own.codes(groups, groups.index[0])])[0].to_pylist()
        return self._with(Categories.declared(self.categories.take(sorted(used)), self.ordered))

    def rename_categories(self, new_categories: Any) -> Series:
        """With new names: a list of all, a dict of some, or a function of each."""
        return self._recoded(self._sample().rename_categories(collected(new_categories)))

    def set_categories(
        self, new_categories: Any, ordered: bool | None = None, rename: bool = False
    ) -> Series:
        """With these categories. Other values become null, unless they are renamed by position."""
        changed = self._sample().set_categories(collected(new_categories), ordered, rename)
        return self._recoded(changed)

    def _sample(self) -> pd.Categorical:
        """Each category once. What pandas makes of this says what becomes of every value."""
        import pandas as pd

        return pd.Categorical.from_codes(range(len(self.categories)), dtype=self._own.dtype)

    def _with(self, categories: Categories) -> Series:
        return as_series(self._series._plan, self._series._column._replace(dtype=categories))

    def _recoded(self, sample: pd.Categorical) -> Series:
        """Each value as the one that is in the place of its category in `sample`."""
        import pyarrow as pa

        plan, column, new = self._series._plan, self._series._column, _of(sample)
        moves = _run.scan_table(pa.table({"code": sample.codes.astype("int64")}), plan.session)
        moves = moves.replace(index=[moves.position()])
        codes = plan.lookup([self._own.codes(plan, column)], moves, moves.columns[0])
        return as_series(plan, new.at_codes(plan, codes).named(column.label))


def _of(sample: pd.Categorical) -> Categories:
    return Categories.declared(sample.categories, sample.ordered)
