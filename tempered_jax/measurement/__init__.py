"""One cell of a profile: draw, add noise, fit and score."""

from .cell import Cell, measure

__all__ = ["Cell", "measure"]
