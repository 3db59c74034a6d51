"""Training light-curve models on a survey's own curves, and measuring them."""

from lcaccel.train.evaluate import accuracy
from lcaccel.train.injections import efficiency
from lcaccel.train.training import KINDS, cross_validate, score, train

__all__ = ["KINDS", "accuracy", "cross_validate", "efficiency", "score", "train"]
