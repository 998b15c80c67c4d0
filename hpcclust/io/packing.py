"""Fill values and scale factors, by the conventions of netCDF."""

import math
from typing import Any, NamedTuple

import h5py
import numpy as np

from hpcclust.arrays import Array, Bools

_NETCDF_FILLS = {
    "i2": 1 - 2**15, "i4": 1 - 2**31, "i8": 2 - 2**63, "u2": 2**16 - 1, "u4": 2**32 - 1, "u8": 2**64 - 2,
    "f4": 15.0 * 2**119, "f8": 15.0 * 2**119,
}  # fmt: skip
"""What stands for a masked value in a variable that names no fill value."""


class Packing(NamedTuple):
    """How stored values stand for real ones."""

    missing: tuple[Any, ...] = ()
    valid: tuple[float, float] | None = None
    scale: float = 1.0
    offset: float = 0.0
    unsigned: bool = False

    @property
    def changes_values(self) -> bool:
        return self != Packing()

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def unpack(self, stored: Array) -> tuple[Array, Bools | None]:
        """The real values, and where there is none, if anywhere."""
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = [stored == value for value in self.missing]
            if self.unsigned:
                stored = stored.view(stored.dtype.str.replace("i", "u"))
            if self.valid:
                gaps += [stored < self.valid[0], stored > self.valid[1]]
            if self.is_scaled:
                stored = stored.astype(np.float64) * self.scale + self.offset
        gaps = [gap for gap in gaps if gap.any()]
        return stored, np.logical_or.reduce(gaps) if gaps else None


def with_gaps(values: Array, absent: Bools | None) -> Array:
    return values if absent is None else np.where(absent, np.nan, values)


def read_packing(dataset: h5py.Dataset) -> Packing:
    if dataset.dtype.kind not in "iuf":
        return Packing()

    present = set(dataset.attrs)

    def attribute(name: str, *default: float) -> list[Any]:
        return np.ravel(dataset.attrs[name] if name in present else default).tolist()

    missing = [*attribute("_FillValue"), *attribute("missing_value")]
    # HDF5 keeps a fill value of its own, 0 unless set. netCDF says to ignore it for bytes.
    if dataset.fillvalue != 0 and dataset.dtype.itemsize > 1:
        missing.append(dataset.fillvalue.item())
    elif "_Netcdf4Coordinates" in present and "_FillValue" not in present:
        missing.append(_NETCDF_FILLS.get(dataset.dtype.str[1:], math.nan))
    missing = [float(value) if isinstance(value, str | bytes) else value for value in missing]
    bounds = attribute("valid_range") or attribute("valid_min", -math.inf) + attribute("valid_max", math.inf)
    unsigned = attribute("_Unsigned") in (["true"], [b"true"])
    low, high = (
        bound % 256**dataset.dtype.itemsize if unsigned and -math.inf < bound < 0 else bound
        for bound in bounds
    )
    (scale,), (offset,) = attribute("scale_factor", 1), attribute("add_offset", 0)
    return Packing(
        missing=tuple({value for value in missing if not math.isnan(value)}),
        valid=None if (low, high) == (-math.inf, math.inf) else (float(low), float(high)),
        scale=float(scale),
        offset=float(offset),
        unsigned=unsigned,
    )
