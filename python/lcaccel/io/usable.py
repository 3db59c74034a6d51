"""The points that the kernels would use, for those who want to see or count them."""

from lcaccel.curves import LightCurves


def without_unusable(curves: LightCurves) -> LightCurves:
    """Leave out, and count, the points that the kernels would drop."""
    return curves.where(curves.usable(), count=True)
