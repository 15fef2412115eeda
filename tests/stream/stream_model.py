"""What each junction means, on plain lists."""

from itertools import chain


def broadcast(values, n):
    return [list(values) for _ in range(n)]


def balance(values, n):
    """While every outlet is open."""
    return [values[start::n] for start in range(n)]


def partition(values, n, outlet_of=None):
    outlet_of = outlet_of or (lambda value: value % n)
    return [[value for value in values if outlet_of(value) == outlet] for outlet in range(n)]


def interleave(inputs, segment_size=1, eager_close=False):
    """With `eager_close`, it ends at the first input that has nothing to give in its turn."""
    result = []
    for start in range(0, max(map(len, inputs)) + 1, segment_size):
        for values in inputs:
            segment = values[start : start + segment_size]
            result += segment
            if eager_close and len(segment) < segment_size:
                return result
    return result


def merge(inputs):
    return interleave(inputs)


def concat(inputs):
    return list(chain.from_iterable(inputs))


def zipped(inputs):
    return list(zip(*inputs, strict=False))
