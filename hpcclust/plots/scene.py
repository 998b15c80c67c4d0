"""The frame of a picture of clusters. Ranks that draw nothing need it too, so it imports no Matplotlib."""

from dataclasses import dataclass

import numpy as np

from hpcclust.arrays import Floats, Ints

MOST_DOTS = 30_000
"""More points are drawn as pixels."""


@dataclass(frozen=True)
class Scene:
    """All that the figure shows, but for the points."""

    title: str
    subtitle: str
    axis_names: tuple[str, str]
    view: Floats
    """The (low, high) of x and of y."""
    same_units: bool
    sizes: Ints
    n_noise: int
    centers: Floats | None = None

    @property
    def aspect(self) -> float:
        """Height over width. Shapes are kept where that leaves a legible picture."""
        width, height = np.diff(self.view)[:, 0]
        return float(height / width) if self.same_units and 0.2 < height / width < 3 else 0.75

    @property
    def inches(self) -> tuple[float, float]:
        width = min(10.0, 6.5 / self.aspect)
        return width, width * self.aspect

    @property
    def pixels(self) -> tuple[int, int]:
        """A raster's (height, width): coarse enough for a lone point to show."""
        per_inch = 75 if self.sizes.sum() + self.n_noise < 150_000 else 120
        return round(self.inches[1] * per_inch), round(self.inches[0] * per_inch)
