"""Arithmetic, comparisons and logic."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from tamis.frame import _matrices, _operator_rules, _operators, _ufuncs
from tamis.frame._arguments import Axis
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._operators import frame_method, in_place, series_method, symbol
from tamis.pipeline import Pipeline
from tamis.stages import Stage

if TYPE_CHECKING:
    from typing_extensions import Self


class Operators(Base):
    __add__, __radd__, __iadd__ = symbol("add"), symbol("radd"), in_place("add")
    __sub__, __rsub__, __isub__ = symbol("sub"), symbol("rsub"), in_place("sub")
    __mul__, __rmul__, __imul__ = symbol("mul"), symbol("rmul"), in_place("mul")
    __truediv__, __rtruediv__, __itruediv__ = (
        symbol("truediv"),
        symbol("rtruediv"),
        in_place("truediv"),
    )
    __floordiv__, __rfloordiv__, __ifloordiv__ = (
        symbol("floordiv"),
        symbol("rfloordiv"),
        in_place("floordiv"),
    )
    __mod__, __rmod__, __imod__ = symbol("mod"), symbol("rmod"), in_place("mod")
    __pow__, __rpow__, __ipow__ = symbol("pow"), symbol("rpow"), in_place("pow")
    __and__, __rand__, __iand__ = symbol("and"), symbol("rand"), in_place("and")
    __xor__, __rxor__, __ixor__ = symbol("xor"), symbol("rxor"), in_place("xor")
    __lt__, __le__, __gt__, __ge__ = symbol("lt"), symbol("le"), symbol("gt"), symbol("ge")
    __eq__, __ne__ = symbol("eq"), symbol("ne")  # type: ignore[assignment]
    __ror__ = symbol("ror")

    @overload
    def __or__(self, other: Stage) -> Pipeline: ...
    @overload
    def __or__(self, other: Any) -> Self: ...
    def __or__(self, other: Any) -> Pipeline | Self:
        """With a stage, a pipeline over the frame's rows."""
        if isinstance(other, Stage):
            return self._as_source() | other
        return _operators.operate(self, "or", other)

    def __ior__(self, other: Any) -> Any:  # type: ignore[misc]
        return self | other if isinstance(other, Stage) else in_place("or")(self, other)

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def dot(self, other: Any) -> Any:
        """The matrix product. That of a DataFrame is lazy, and that of a Series is run at once."""
        return _matrices.product(self, other)

    def __matmul__(self, other: Any) -> Any:
        return self.dot(other)

    def __rmatmul__(self, other: Any) -> Any:
        return _matrices.product_from_left(other, self)

    def __invert__(self) -> Self:
        plan = self._plan
        return self._map_columns(lambda one: _operator_rules.invert(plan, one))

    def __neg__(self) -> Self:
        plan = self._plan
        return self._map_columns(lambda one: _operator_rules.negate(plan, one))

    def __pos__(self) -> Self:
        return self.copy()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """numpy's functions of each value, such as `np.log(df)`, stay lazy."""
        return _ufuncs.apply(self, ufunc, method, inputs, options)


class FrameOperators(Operators, FrameBase):
    add = frame_method("add")
    sub = subtract = frame_method("sub")
    mul = multiply = frame_method("mul")
    truediv = div = divide = frame_method("truediv")
    rtruediv = rdiv = frame_method("rtruediv")
    floordiv, rfloordiv = frame_method("floordiv"), frame_method("rfloordiv")
    mod, rmod = frame_method("mod"), frame_method("rmod")
    pow, rpow = frame_method("pow"), frame_method("rpow")
    radd, rsub, rmul = frame_method("radd"), frame_method("rsub"), frame_method("rmul")
    eq, ne, lt = frame_method("eq"), frame_method("ne"), frame_method("lt")
    le, gt, ge = frame_method("le"), frame_method("gt"), frame_method("ge")


class SeriesOperators(Operators, SeriesBase):
    add = series_method("add")
    sub = subtract = series_method("sub")
    mul = multiply = series_method("mul")
    truediv = div = divide = series_method("truediv")
    rtruediv = rdiv = series_method("rtruediv")
    floordiv, rfloordiv = series_method("floordiv"), series_method("rfloordiv")
    mod, rmod = series_method("mod"), series_method("rmod")
    pow, rpow = series_method("pow"), series_method("rpow")
    radd, rsub, rmul = series_method("radd"), series_method("rsub"), series_method("rmul")
    eq, ne, lt = series_method("eq"), series_method("ne"), series_method("lt")
    le, gt, ge = series_method("le"), series_method("gt"), series_method("ge")

    def divmod(
        self, other: Any, level: Any = None, fill_value: Any = None, axis: Axis = 0
    ) -> tuple[Self, Self]:
        """`floordiv` and `mod`."""
        options = {"level": level, "fill_value": fill_value, "axis": axis}
        return self.floordiv(other, **options), self.mod(other, **options)

    def rdivmod(
        self, other: Any, level: Any = None, fill_value: Any = None, axis: Axis = 0
    ) -> tuple[Self, Self]:
        """`rfloordiv` and `rmod`."""
        options = {"level": level, "fill_value": fill_value, "axis": axis}
        return self.rfloordiv(other, **options), self.rmod(other, **options)
