"""What surveys call their columns, and what the columns mean. This module is data only.

Names are regular expressions, matched against a column's whole name after it has been put in
lower case and has lost its punctuation, its unit and a broker's prefix: ``i:Mag_Err (mag)`` is
``magerr``. Where several are listed, the first that matches wins.
"""

from typing import NamedTuple

_THING = "(object|obj|star|source|src|target|event|lc|curve)"

# fmt: off
# Only these name objects from inside a nested column, where source_id is a detection's.
SURE_ID = ("objectid", "diaobjectid", "objid", "oid")
# These may as well hold a survey's name, or a flag.
DOUBTFUL_ID = ("event", "source")
ID = (
    *SURE_ID, "masterid", "iobjectid", "sourceid", f"{_THING}(id|name|number|no)", "id", "ids",
    "object|obj|star|target", "name", "snid", "(ztf|asassn|locus)id", "(tic|kic|epic)(id)?|kepid",
    *DOUBTFUL_ID,
)
# Times at the Sun or the barycentre come before those at the Earth, which smear short periods.
# Fink prefixes ZTF's names with "c" once histories are concatenated.
TIME = (
    "hmjd", r"hjd\d*", r"bjd(tdb)?\d*", "btjd|bkjd|bmjd", "midpointmjdtai", "mjd", r"[ic]?jd\d*",
    "(obs|exp|ant)mjd|mjdobs|midpointtai|expmidptmjd|obsjd|jdobs", "(jd|mjd|hjd)(utc|tai|tt|mid)",
    "(modified)?julian(date|day)", "times?", "obstime", "t", "day",
    "date(time|obs)?|obsdate|timestamp", "epoch",
)
BAND = (
    "bands?", "(ant)?passband|bandpass|bandname|pb", "(phot)?filter(name|code)?s?",
    "filterid|bandid", "[ic]?fid", "filt|flt",
)
# Each of these has its own zero point, so it and the filter together make the band.
SITE = "(telescope|site|observatory|facility|camera|instrument|dataset)(name|id|code)?"
MAG = (
    "mags?", "magnitudes?", "(relative|psf|ant)mag(nitude)?|[ic]?magpsf", "averagemag", "m",
)
FLUX = (
    "flux(es)?", "pdcsapflux", "psfflux", "(relative|norm|normalized|diff|psfdiff|science)flux",
    "fluxcal|sapflux|ujy|psflux",
)
RA = ("ra", "(obj|coord|mean)ra|ra(deg|j2000|icrs|mean)")
DEC = ("decl?", "(obj|coord|mean)dec|dec?(deg|j2000|icrs|mean)")
# An error's name is its value's with one of these words anywhere, as in flux_err_T1 and w1sigmpro,
# perhaps in place of "mag" or "flux", as in sigmapsf.
ERROR_WORDS = "uncertainty|errors?|errs?|sigma|sig|unc|^er|^e|^d|e$"
ANY_ERROR = ("errs?|errors?", "unc|uncertainty", "sigma|sig", "dy|e")
# The bands of a wide table, which has a pair of columns for each: MagR and ErMagR, say.
WIDE_BAND = "[ubvgrizyjhk]|ks|rc|ic|bp|rp|w[1-4]|red|blue"
# What the cells of a column of bands look like.
BAND_WORD = r"(?:(?i:ztf|lsst|sdss|ps1?|des|z)[-_:]*)?[UBVRIJHKYugrizy]['ps]?|[FWZ]\d{3}W?"
# A column such as "ogle_id" may name objects. One that starts with these words does not.
NOT_OBJECTS = (
    "exp|frame|ccd|field|image|img|obs|visit|filter|band|program|transit|solution|det|chip|cam"
    "|tel|inst|site|night|row|point|meas|file|cand|alert|survey|proposal|run|amp|facility|diasource"
    "|season|year|sector|quarter|qid|rcid|cadence"
)
# Unused columns that are expected to go with the brightness or the weather, and explain nothing.
HARMLESS = (
    "(?!.*(zp|zero))(.*(mag|flux|flag|qual|mask|limit|outlier|clip|snr|chi2|chisq|fwhm|seeing|sky"
    "|airmass|sharp|phase|jd|time|date|model|resid).*|(is)?detect(ed|ion).*|chi|[xy](pos)?|secz"
    "|background|bkg|exposure|counts?|area|lcaccel.*)"
)
# fmt: on

# The zero point of the fluxes that are computed from magnitudes: they are in microjanskys.
ZERO_POINT = 23.9
# Arcseconds within which ZTF's nearest reference star is the object itself.
SAME_STAR = 1.5


class Flag(NamedTuple):
    """A column in which anything but 0, false or empty rejects the point."""

    column: str
    bits: int = -1
    """Only these bits reject."""
    good: str | None = None
    """If given, the cells that do not reject, in lower case."""
    of: str = ".*"
    """The values to which it applies. In `column`, {} stands for their name."""


class Channel(NamedTuple):
    """The columns of one series of measurements. What is None is found by its usual names."""

    value: str
    is_mag: bool = False
    error: str | None = None
    time: str | None = None
    band: str | None = None
    """The band's name, in a table that has no column of bands."""


class Survey(NamedTuple):
    """A product that needs more than the usual names. It applies if all its `marks` are columns."""

    name: str
    marks: tuple[str, ...]
    channels: tuple[Channel, ...] = ()
    flags: tuple[Flag, ...] = ()
    calibration: tuple[str, ...] = ()
    """The values that need it, a function of `tables.calibration`, and its other columns."""
    ids: tuple[str, ...] = ID
    bands: tuple[str, ...] = BAND
    sites: str = SITE
    harmless: str = HARMLESS
    repeats: bool = False
    """Whether an epoch may be listed more than once, with other values."""
    separator: float | None = None
    """A time that is no measurement, but ends an object."""


# Any table may have these, and counts whose zero point changes from row to row, as sncosmo's has.
FLAGS = (Flag("fainterthan|is(upper)?limit"), Flag("included", good="true|t|1|yes|y|"))
GENERIC = Survey("", marks=())
ZERO_POINT_COLUMN = "zp|zeropoint"

_PYSIS = ("hjd", "deltaflux", "fluxerr")
_ZTF_SIGNED = ("add_reference", "[ic]?isdiffpos", "[ic]?magnr", "[ic]?distnr")
# Status 57 only says that no reference star is near. From bit 25, the image is bad or cloudy.
_ZTF_FORCED = (Flag("procstatus", good="0|57|"), Flag("infobitssci", bits=-(1 << 25)))

SURVEYS = (
    Survey(
        "ZTF alert",  # Also as ALeRCE, Fink and Lasair serve them.
        marks=("[ic]?magpsf", "[ic]?isdiffpos"),
        channels=(Channel("[ic]?magpsf", is_mag=True, error="[ic]?sigmapsf"),),
        flags=(Flag("d?tag", good="valid|"),),
        calibration=("[ic]?magpsf", *_ZTF_SIGNED),
        repeats=True,
    ),
    Survey(
        "ALeRCE forced photometry",
        marks=("mag", "emag", "isdiffpos"),
        channels=(Channel("mag", is_mag=True),),
        flags=_ZTF_FORCED,
        calibration=("mag", *_ZTF_SIGNED),
        repeats=True,
    ),
    Survey(
        "ZTF forced photometry",
        marks=("forcediffimflux",),
        channels=(Channel("forcediffimflux"),),
        flags=_ZTF_FORCED,
        calibration=("forcediffimflux(ap)?", "common_zero_point", "zpdiff|magzpsci"),
        sites="field",  # Each field has its own reference image.
    ),
    Survey("ZTF release", marks=("catflags",), flags=(Flag("catflags"),)),
    Survey(
        "ANTARES", marks=("antmjd", "antmag"), sites="antsurvey", harmless="ant.*|ztf.*|alertid"
    ),
    Survey("TGLC", marks=("tglcflags",), flags=(Flag("tessflags|tglcflags"),)),
    Survey(
        "Rubin",
        marks=(
            "psf?(diff)?flux",
            "(dia)?objectid|visit|.*(midpoint|midpt).*|.*fluxflag|pixelflags.*",
        ),
        channels=(Channel("psf?flux"),),  # Magnitudes would lose the negative differences.
        flags=(
            Flag("{}flag|invalidpsfflag|pixelflags(saturatedcenter|edge|bad)"),
            Flag("timewithdrawn(mjdtai)?"),
            Flag("diffpixelflagsnodatacenter", of="psfdiffflux"),
            Flag("forcedpsffluxflag", of="scienceflux"),
        ),
    ),
    Survey(
        "Gaia epochs",
        marks=("gtransitflux",),
        channels=(
            Channel("gtransitflux", time="gtransittime", band="G"),
            Channel("bpflux", time="bpobstime", band="BP"),
            Channel("rpflux", time="rpobstime", band="RP"),
        ),
        # The variability flags are left alone: they reject outliers, and so the peaks of events.
        flags=(
            Flag("rejectedbyphotometry"),
            Flag("photometryflagbpreject", of="bpflux"),
            Flag("photometryflagrpreject", of="rpflux"),
        ),
    ),
    Survey("Gaia epochs", marks=("rejectedbyphotometry",), flags=(Flag("rejectedbyphotometry"),)),
    # Binning averages the flags. The bits are lightkurve's default masks.
    Survey("binned lightkurve", marks=("timebinstart",), harmless=".*"),
    Survey("Kepler", marks=("sapquality",), flags=(Flag("(sap)?quality", bits=1130799),)),
    Survey("TESS", marks=("cadenceno|pdcsapflux",), flags=(Flag("quality", bits=17087),)),
    Survey(
        "KMTNet pySIS",
        marks=(*_PYSIS, "mag"),
        channels=(Channel("mag", is_mag=True),),
        calibration=("deltaflux", "negate"),
    ),
    Survey(
        "KMTNet pySIS",
        marks=_PYSIS,
        channels=(Channel("deltaflux"),),
        calibration=("deltaflux", "negate"),
    ),
    Survey(
        "ATLAS",
        marks=("ujy", "dujy"),
        channels=(Channel("ujy"),),  # Its magnitudes take the sign of the flux.
        flags=(Flag("err"),),
        bands=("f", *BAND),
    ),
    Survey("SNANA", marks=("fluxcal",), channels=(Channel("fluxcal"),), sites="", separator=-777),
    Survey("Roman", marks=("saturationflag",), flags=(Flag("saturationflag"),)),
    Survey(
        "ASAS-SN Sky Patrol", marks=("photfilter", "quality"), flags=(Flag("quality", good="g"),)
    ),
    Survey(
        "NEOWISE",
        marks=("w1mpro",),
        channels=(Channel("w1mpro", True, band="W1"), Channel("w2mpro", True, band="W2")),
        ids=(*SURE_ID, "cntr01", "name"),  # Its source_id names the exposure.
    ),
    Survey("AstroImageJ", marks=("relfluxt1",), channels=(Channel("relfluxt1"),), harmless=".*"),
    Survey("AAVSO", marks=("observercode|auid",)),
    Survey("Catalina", marks=("masterid",)),
)

BAND_NUMBERS = {"[ic]?fid|filterid": {"1": "g", "2": "r", "3": "i"}}


class Packet(NamedTuple):
    """An alert's layout: the newest detection, and the lists of earlier points."""

    newest: str
    history: tuple[str, ...]
    ids: tuple[str, ...]
    """The first of these that is neither null nor 0 names the object."""


PACKETS = (
    Packet("candidate", ("prv_candidates",), ("objectId",)),
    Packet("diaSource", ("prvDiaForcedSources", "prvDiaSources"), ("diaObjectId", "diaSourceId")),
)


class Blocks(NamedTuple):
    """A text in which a heading goes before each object's rows. These are regular expressions."""

    heading: bytes
    """Its group holds cells that belong to each of the rows."""
    row: bytes
    names: bytes
    """Of the heading's cells and the row's."""
    more_names: bytes = rb"()"
    """Finds those of the row's, if the text lists them."""


BLOCKS = (
    Blocks(  # ZTF's bulk releases
        rb"(?m)^# +(\d{15,16}(?: +\d+){4} +[\d.]+ +[-+\d.]+) *$",
        rb"(?m)^ *(\d.*)",
        b"objectid nepochs filterid fieldid rcid objra objdec hmjd mag magerr clrcoeff catflags",
    ),
    Blocks(rb"(?m)^SNID:\s+(\S+)", rb"(?m)^OBS:(.*)", b"SNID", rb"(?m)^VARLIST:(.*)"),  # SNANA
)

# The columns of files that have no header, by suffix and number of columns.
HEADERLESS = {
    (".mjd", 3): ("MJD", "mag", "error"),
    (".time", 5): ("date", "MagR", "ErMagR", "MagB", "ErMagB"),
    (".pysis", 5): ("HJD", "Delta_flux", "flux_err", "mag", "mag_err"),
    (".pysis", 6): ("HJD", "Delta_flux", "flux_err", "fwhm", "sky", "secz"),
    (".pysis", 8): ("HJD", "Delta_flux", "flux_err", "mag", "mag_err", "fwhm", "sky", "secz"),
}
# Or, whatever their number, if the user says that the second holds fluxes.
HEADERLESS_FLUX = {".pysis": ("HJD", "Delta_flux", "flux_err")}
# Any other is taken to be OGLE's (time, mag, error, perhaps seeing and sky) if its values fit.
OGLE_WIDTHS = (3, 5)
MISSING_MAGS = (99, 99.9, 99.99, 99.999, 99.9999, -99, -99.9, -99.99, -99.999, 999, -999, -9999)
OGLE_MAGS = (5.0, 26.0)
OGLE_MAX_ERROR = 3.0

# How its folder's name and its own give the object and band of a file that has no column for them.
FILE_NAMES = (
    (r".*", r"lc_(?P<id>\d+\.\d+\.\d+)\.(?P<band>[BR])\.mjd"),  # MACHO
    (r"(?P<id>.+)", r"(?P<band>KMT[ACS]\d+_[IV])\.pysis"),  # KMTNet
    (r"(?P<band>[UBVRIugrizy])", r"(?P<id>.+)\.\w+"),  # OGLE's catalogues
    (r"(?:band|filter|passband|filtercode|fid|filterid)=(?P<band>.+)", r"(?P<id>.+)\.\w+"),
    (r"(?P<id>.+)", r"phot\.dat"),  # OGLE's alerts
)
# Files such as star_I.dat and star_V.dat are one object if all their endings are among these.
FILE_BANDS = "UBVRIJHKugrizy"
