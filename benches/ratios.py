"""How many times as fast Tamis is, in each setting and in the one where it does worst."""

from dataclasses import dataclass

from measure import Result


@dataclass(frozen=True)
class Contest:
    """Tamis and its fastest rival, either cold or warm."""

    call: str
    ours: Result
    rival: Result

    def seconds(self, result: Result) -> float:
        return _seconds(result, self.call)

    @property
    def ratio(self) -> float:
        return self.seconds(self.rival) / self.seconds(self.ours)

    def __str__(self) -> str:
        return f"{self.call} {times(self.ratio)} {self.rival.engine}"


def _seconds(result: Result, call: str) -> float:
    """For the whole input, at the same rate if it read only a share."""
    return ((result.warm if call == "warm" else None) or result.seconds) / result.share


def contests(ours: Result, results: list[Result], only: str = "") -> list[Contest]:
    """Against the peers, or against the one peer or control named. A wrong Tamis has none."""
    # A peer with a wrong answer still sets the pace, so the ratio never gains from its fault.
    rivals = [
        each
        for each in results
        if each.runs
        and (each.engine == only if only else each.is_peer)
        and (each.is_peer or each.simd == ours.simd)
    ]
    if ours.engine != "tamis" or ours.problem or not rivals:
        return []
    return [
        Contest(call, ours, min(rivals, key=lambda rival, call=call: _seconds(rival, call)))
        for call in (("cold", "warm") if ours.warm else ("cold",))
    ]


def headline(results: list[Result], only: str = "") -> Contest | None:
    """The lowest ratio, of cold and warm and of each width of vectors."""
    if any(each.problem for each in results if each.engine == "tamis"):
        return None
    every = [contest for ours in results for contest in contests(ours, results, only)]
    return min(every, key=lambda contest: contest.ratio, default=None)


def times(ratio: float) -> str:
    """With two significant digits, since the noise is larger than a third."""
    rounded = float(f"{ratio:.2g}")
    return f"{rounded:.0f}x" if rounded >= 10 else f"{rounded:#.2g}x"
