"""Train the star-trail networks. Needs the `torch` and `simulate` extras."""

from lcaccel.trails import require_torch

require_torch()

from lcaccel.trails.train.loop import Schedule  # noqa: E402
from lcaccel.trails.train.run import train  # noqa: E402

__all__ = ["Schedule", "train"]
