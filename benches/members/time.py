"""Time series: bins, windows, filling, zones, offsets and conversions."""

from members import Case


def _by_time(d):
    return d.set_index("t")


def _merge_asof(d, pd):
    return pd.merge_asof(d.loc[d.b, ["t", "c", "i"]], d.loc[~d.b, ["t", "c", "x"]], on="t", by="c")


CASES = {
    "resample": Case(
        lambda d: d.resample("h", on="t").x.mean(),
        polars=lambda d, pl: d.group_by_dynamic("t", every="1h").agg(pl.col("x").mean()),
    ),
    "resample_months": lambda d: _by_time(d)[["i", "x"]].resample("ME").agg(["sum", "max"]),
    "resample_ohlc": lambda d: _by_time(d).x.resample("D").ohlc(),
    "resample_groups": lambda d: _by_time(d).groupby("c").x.resample("W").sum(),
    "resample_ffill": lambda d: _by_time(d).x.resample("30s").ffill(),
    "resample_interpolate": lambda d: _by_time(d).x.resample("min").interpolate(),
    "asfreq": lambda d: _by_time(d).x.asfreq("min"),
    "asof": lambda d: _by_time(d).f.asof("2020-01-02"),
    "between_time": lambda d: _by_time(d).x.between_time("00:01", "17:00"),
    "shift_freq": lambda d: _by_time(d).x.shift(1, freq="ME"),
    "rolling_mean": Case(
        lambda d: d.x.rolling(50).mean(), polars=lambda d, pl: d["x"].rolling_mean(50)
    ),
    "rolling_time": Case(
        lambda d: _by_time(d).x.rolling("1h").mean(),
        polars=lambda d, pl: d.select(pl.col("x").rolling_mean_by("t", "1h")),
    ),
    "rolling_time_groups": lambda d: _by_time(d).groupby("c").x.rolling("1D").sum(),
    "rolling_quantile": Case(
        lambda d: d.x.rolling(50).quantile(0.9),
        polars=lambda d, pl: d["x"].rolling_quantile(0.9, "linear", 50),
    ),
    "rolling_skew": lambda d: d.x.rolling(50).skew(),
    "rolling_rank": lambda d: d.x.rolling(50).rank(),
    "rolling_corr": lambda d: d.x.rolling(50).corr(d.i),
    "rolling_apply": Case(lambda d: d.x.rolling(5).apply(max, raw=True), largest=10),
    "ewm": Case(lambda d: d.x.ewm(span=20).mean(), polars=lambda d, pl: d["x"].ewm_mean(span=20)),
    "ewm_std": lambda d: d.f.ewm(span=20).std(),
    "interpolate": Case(lambda d: d.f.interpolate(), polars=lambda d, pl: d["f"].interpolate()),
    "interpolate_time": lambda d: _by_time(d).f.interpolate("time"),
    "ffill_limit": Case(
        lambda d: d.f.ffill(limit=1), polars=lambda d, pl: d["f"].forward_fill(limit=1)
    ),
    "cumsum_across": lambda d: d[["i", "x", "f"]].cumsum(axis=1),
    "rank_across": lambda d: d[["i", "x", "f"]].rank(axis=1),
    "merge_asof": _merge_asof,
    "tz_convert": lambda d: d.t.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris").dt.hour,
    "tz_localize": lambda d: d.t.dt.tz_localize("Europe/Paris", ambiguous="NaT", nonexistent="NaT"),
    "round": Case(lambda d: d.t.dt.round("h"), polars=lambda d, pl: d["t"].dt.round("1h")),
    "isocalendar": lambda d: d.t.dt.isocalendar(),
    "to_period": lambda d: d.t.dt.to_period("M"),
    "period_start": lambda d: d.t.dt.to_period("W").dt.start_time,
    "month_end": lambda d, pd: d.t + pd.offsets.MonthEnd(),
    "date_offset": Case(
        lambda d, pd: d.t + pd.DateOffset(months=1), polars=lambda d, pl: d["t"].dt.offset_by("1mo")
    ),
    "to_datetime_parts": lambda d, pd: pd.to_datetime(
        d[["g"]].assign(year=d.g + 1950, month=d.g % 12 + 1, day=d.id % 28 + 1).drop(columns="g")
    ),
    "to_timedelta_text": lambda d, pd: pd.to_timedelta(d.g.astype(str) + " days"),
}
