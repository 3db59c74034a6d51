"""The control of Belokurov et al. (2003): one network of 200 hidden units on raw fluxes and errors.

It is trained as the paper's committee is, and cross-validated by group:

    python -m bench.control FOLDER   # holding mag.parquet, flux.parquet and objects.parquet

The paper's curves shared their epochs. These do not, so each is resampled to one length.
"""

import sys
from pathlib import Path

import lcaccel
import numpy as np
from lcaccel.cli.evaluate import as_text
from lcaccel.models.model import logit
from lcaccel.train import KINDS, accuracy
from lcaccel.train.paper import PRIOR, fit_members, paper_patterns
from lcaccel.train.sample import Sample
from lcaccel.train.training import held_out

LENGTH, HIDDEN = 200, 200


def raw_inputs(star):
    """Return the fullest band's fluxes and errors, in units of its largest excursion."""
    star = star.take(star.band == np.bincount(star.band).argmax())
    flux = star.flux - np.median(star.flux)
    places = np.linspace(0, flux.size - 1, LENGTH)
    both = [np.interp(places, np.arange(flux.size), column) for column in (flux, star.error)]
    return np.minimum(np.concatenate(both) / (np.abs(flux).max() + 1e-9), 1)


def main(folder):
    curves = lcaccel.read([folder / "mag.parquet", folder / "flux.parquet"])
    sample = Sample.of(curves, lcaccel.Results.read(folder / "objects.parquet"))
    probability = np.full(len(curves), np.nan)
    for test in held_out(sample, 5, seed=0):
        stars, is_event = paper_patterns(sample, KINDS["belokurov03"], 0, ~test)
        members = fit_members(np.array(list(map(raw_inputs, stars)), "f4"), is_event, HIDDEN, 1, 0)
        network = members.committee(shift=logit(PRIOR) - logit(is_event.mean()))
        rows = [row for row in np.flatnonzero(test) if sample.stars[row].time.size]
        probability[rows] = network([raw_inputs(sample.stars[row]) for row in rows])[:, 0]
    scores = lcaccel.Results(dict(sample.table) | {"probability": probability})
    print(as_text(accuracy(scores[scores["scored"]])))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
