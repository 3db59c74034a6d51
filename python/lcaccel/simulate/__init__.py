"""Simulated light curves: microlensing, its mimics, and the faults of real photometry."""

from lcaccel.simulate.survey import KINDS, Simulation, field, inject

__all__ = ["KINDS", "Simulation", "field", "inject"]
