"""What surveys call their columns, and what the columns mean. This module is data only.

Names are regular expressions, matched against a column's whole name after it has been put in
lower case and has lost its punctuation and any unit in brackets: ``Mag_Err (mag)`` is ``magerr``.
Where several are listed, the first that matches wins.
"""

from typing import NamedTuple

_THING = "(object|obj|star|source|src|target|event|lc|curve)"

# fmt: off
ID = (
    "objectid", "diaobjectid", "objid", "oid", "masterid", "iobjectid", "sourceid",
    f"{_THING}(id|name|number|no)", "id", "ids", "object|obj|star|target", "name",
)
# Fink prefixes ZTF's names with "i:" in its API, and with "c" once histories are concatenated.
TIME = (
    "hmjd", "midpointmjdtai", "mjd", r"[ic]?jd\d*", r"hjd\d*", r"bjd(tdb)?\d*", "btjd|bkjd|bmjd",
    "(obs|exp)mjd|mjdobs|midpointtai|obsjd|jdobs", "(modified)?julian(date|day)", "times?",
    "obstime", "t", "day", "date(time|obs)?|obsdate|timestamp", "epoch",
)
BAND = (
    "bands?", "passband|bandpass|bandname|pb", "filter(name|code)?s?", "filterid|bandid",
    "[ic]?fid", "filt|flt",
)
MAG = ("mags?", "magnitudes?", "(relative|psf)mag(nitude)?|[ic]?magpsf", "averagemag", "m")
FLUX = (
    "flux(es)?", "pdcsapflux", "psfflux", "(relative|norm|normalized|diff|psfdiff|science)flux",
    "fluxcal|sapflux|ujy",
)
# Tried in order, with {} standing for the name of the values, then for "mag" or "flux".
ERROR = ("{}(errs?|errors?|unc|uncertainty|sigma|sig|e)", "(e|er|err|error|sig|sigma|unc|d){}")
ANY_ERROR = ("errs?|errors?", "unc|uncertainty", "sigma|sig|sigmapsf", "dy|e")
# The bands of a wide table, which has a pair of columns for each: MagR and ErMagR, say.
WIDE_BAND = "[ubvgrizyjhk]|ks|rc|ic|bp|rp|w[1-4]|red|blue"
# A column such as "ogle_id" may name objects. One that starts with these words does not.
NOT_OBJECTS = (
    "exp|frame|ccd|field|image|img|obs|visit|filter|band|program|transit|solution|det|chip|cam"
    "|tel|inst|site|night|row|point|meas|file|cand|alert|survey|proposal|run|amp|facility|diasource"
)
# fmt: on

# The zero point of the fluxes that are computed from magnitudes: they are in microjanskys.
ZERO_POINT = 23.9


class Channel(NamedTuple):
    """The columns of one series of measurements. What is None is found by its usual names."""

    value: str
    is_mag: bool = False
    error: str | None = None
    time: str | None = None
    band: str | None = None
    """The band's name, in a table that has no column of bands."""
    flags: str | None = None


class Survey(NamedTuple):
    """A product that needs more than the usual names. It applies if all its `marks` are columns."""

    name: str
    marks: tuple[str, ...]
    channels: tuple[Channel, ...] = ()
    flags: str | None = None
    """Columns in which anything but 0, false or empty rejects the point."""
    calibration: tuple[str, ...] = ()
    """The values that need it, a function of `lcaccel.io.calibration`, and its other columns."""
    split_bands: str | None = None
    """A column that, like the band, changes the zero point."""
    repeats: bool = False
    """Whether an epoch may be listed more than once."""


_PYSIS = ("hjd", "deltaflux", "fluxerr")

SURVEYS = (
    Survey(
        "ZTF alert",
        marks=("[ic]?magpsf", "[ic]?isdiffpos"),
        channels=(Channel("[ic]?magpsf", is_mag=True, error="[ic]?sigmapsf"),),
        calibration=("[ic]?magpsf", "add_reference", "[ic]?isdiffpos", "[ic]?magnr"),
        repeats=True,
    ),
    Survey(
        "ZTF forced photometry",
        marks=("forcediffimflux",),
        channels=(Channel("forcediffimflux"),),
        flags="procstatus",
        calibration=("forcediffimflux(ap)?", "common_zero_point", "zpdiff|magzpsci"),
        split_bands="field",  # Each field has its own reference image.
    ),
    Survey("ZTF release", marks=("catflags",), flags="catflags"),
    Survey(
        "Rubin",
        marks=("psf(diff)?flux",),
        channels=(Channel("psfflux"),),  # Magnitudes would lose the negative differences.
        flags="{}flag|pixelflags.*|invalidpsfflag",
    ),
    Survey(
        "Gaia epochs",
        marks=("gtransitflux",),
        # The variability flags are left alone: they reject outliers, and so the peaks of events.
        channels=(
            Channel("gtransitflux", time="gtransittime", band="G"),
            Channel("bpflux", time="bpobstime", band="BP", flags="photometryflagbpreject"),
            Channel("rpflux", time="rpobstime", band="RP", flags="photometryflagrpreject"),
        ),
    ),
    Survey("Gaia epochs", marks=("rejectedbyphotometry",), flags="rejectedbyphotometry"),
    Survey("Kepler or TESS", marks=("cadenceno|pdcsapflux",), flags="(sap)?quality"),
    Survey("KMTNet pySIS", marks=(*_PYSIS, "mag"), calibration=("deltaflux", "negate")),
    Survey(
        "KMTNet pySIS",
        marks=_PYSIS,
        channels=(Channel("deltaflux"),),
        calibration=("deltaflux", "negate"),
    ),
    Survey("Catalina", marks=("masterid",)),
)

BAND_NUMBERS = {"[ic]?fid|filterid": {"1": "g", "2": "r", "3": "i"}}


class Packet(NamedTuple):
    """An alert's layout: the newest detection, and the lists of earlier points."""

    newest: str
    history: tuple[str, ...]
    ids: tuple[str, ...]
    """The first of these that is not null names the object."""


PACKETS = (
    Packet("candidate", ("prv_candidates",), ("objectId",)),
    Packet("diaSource", ("prvDiaForcedSources", "prvDiaSources"), ("diaObjectId", "diaSourceId")),
)

# The columns of files that have no header, by suffix and number of columns.
HEADERLESS = {
    (".mjd", 3): ("MJD", "mag", "error"),
    (".time", 5): ("date", "MagR", "ErMagR", "MagB", "ErMagB"),
    (".pysis", 5): ("HJD", "Delta_flux", "flux_err", "mag", "mag_err"),
    (".pysis", 6): ("HJD", "Delta_flux", "flux_err", "fwhm", "sky", "secz"),
    (".pysis", 8): ("HJD", "Delta_flux", "flux_err", "mag", "mag_err", "fwhm", "sky", "secz"),
}
# Any other is taken to be OGLE's (time, mag, error, perhaps seeing and sky) if its values fit.
OGLE_WIDTHS = (3, 5)
MISSING_MAGS = (99, 99.9, 99.99, 99.999, 99.9999, -99, -99.9, -99.99, -99.999, 999, -999, -9999)
OGLE_MAGS = (5.0, 26.0)
OGLE_MAX_ERROR = 3.0

# How its folder's name and its own give the object and band of a file that has no column for them.
FILE_NAMES = (
    (r".*", r"lc_(?P<id>\d+\.\d+\.\d+)\.(?P<band>[BR])\.mjd"),  # MACHO
    (r"(?P<id>.+)", r"(?P<band>KMT[ACS]\d+_[IV])\.pysis"),  # KMTNet
    (r"(?P<band>[UBVRI])", r"(?P<id>.+)\.\w+"),  # OGLE's catalogues
    (r"(?P<id>.+)", r"phot\.dat"),  # OGLE's alerts
)
# Files such as star_I.dat and star_V.dat are one object if all their endings are among these.
FILE_BANDS = "UBVRIJHKugrizy"
