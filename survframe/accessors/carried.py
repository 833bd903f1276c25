"""On Dask and Spark, a call's columns travel with the frame's own under a prefix."""

from collections.abc import Hashable, Iterable

_PREFIX = "_survframe_"


def carried(slot: str) -> str:
    return _PREFIX + slot


def slots_among(names: Iterable[Hashable]) -> dict[str, str]:
    """The slot of each name that carries one."""
    texts = (name for name in names if isinstance(name, str))
    return {name: name.removeprefix(_PREFIX) for name in texts if name.startswith(_PREFIX)}
