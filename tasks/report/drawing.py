"""A rendered figure: what the charts return and the templates show."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Drawing:
    """Without `svg`, the caption says why there is no figure."""

    name: str
    title: str
    caption: str
    svg: str = ""
