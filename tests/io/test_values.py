"""Tables whose values show what their names do not, by every route."""

import astropy.units as u
import lcaccel
import numpy as np
import pandas as pd
import pytest
from astropy.table import QTable
from astropy.time import Time
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lcaccel import InputError, LightCurves, as_curves, describe

from tests.io.routes import ROUTES, as_flux, assert_event, classified, field, star


def two_sites(column, offset=1.2, names=("A", "B"), second=None):
    table = star()
    second = np.arange(len(table)) % 2 == 1 if second is None else second(table)
    return table.assign(mag=table["mag"] + offset * second, **{column: np.take(names, second)})


@pytest.mark.parametrize("name", ["SNID", "event", "TIC", "kepid", "source", "ztf_id"])
def test_ids_under_other_surveys_names(route, name):
    assert_event(classified(route, field(name).assign(catflags=0)), objects=3)


def test_a_source_that_names_sites_is_refused(route):
    table = two_sites("source", names=("OGLE", "MOA"))
    with pytest.raises(InputError, match="'source' may name objects or sites"):
        classified(route, table)
    assert_event(classified(route, table, id=False, band="source"))


def test_an_id_in_the_index(route):
    assert_event(classified(route, field("SNID").set_index("SNID")), objects=3)


ORDERS = {
    "grouped": lambda table: table,
    "grouped, times shuffled": lambda table: table.sample(frac=1, random_state=0).sort_values("q"),
    "by time": lambda table: table.sort_values("mjd"),
    "by time, shared epochs": lambda table: table.assign(mjd=np.tile(table["mjd"][:120], 3)),
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("ids", "bases"), [((1, 2, 3), (18, 18, 18)), ("abc", (18, 17, 19))])
def test_an_unknown_id_is_refused_and_can_be_named(route, order, ids, bases):
    table = ORDERS[order](field("q", ids, bases))
    table = table.sort_values("mjd", kind="stable") if "shared" in order else table
    with pytest.raises(InputError, match=r"column 'q'.*--id q"):
        classified(route, table)
    results = classified(route, table, id="q")
    assert_event(results[np.argsort(results["id"])], objects=3)


def test_an_id_that_numbers_the_rows(route):
    table = star().assign(id=np.arange(120))
    with pytest.raises(InputError, match=r"'id' numbers the rows.*--no-id"):
        classified(route, table)
    assert_event(classified(route, table, id=False))


def test_an_id_and_its_float_are_one_object():
    table = star().assign(id=7)
    results = lcaccel.classify([table[:60], table[60:].astype({"id": float})])
    assert_event(results)
    assert results["id"].tolist() == [7]


@pytest.mark.parametrize("name", ["telescope", "camera", "Site"])
def test_site_and_filter_make_the_band(route, name):
    assert_event(classified(route, two_sites(name).assign(filter="I")))


@pytest.mark.parametrize("second", [None, lambda table: (table["mjd"] > 59400).to_numpy()])
@pytest.mark.parametrize("names", [("A", "B"), (3, 9)])
def test_an_unknown_site_is_refused_and_can_be_named(route, second, names):
    table = two_sites("where", names=names, second=second).assign(filter="I")
    with pytest.raises(InputError, match=r"column 'where'.*--band filter --band where"):
        classified(route, table)
    assert_event(classified(route, table, band=["filter", "where"]))
    assert classified(route, table, ignore="where")["n_points"].tolist() == [120]


def test_unknown_names_for_bands_and_errors_are_refused(route):
    with pytest.raises(InputError, match="--band colour"):
        classified(route, two_sites("colour", 0, ("g", "r")))
    with pytest.raises(InputError, match="--error noise"):
        classified(route, star().rename(columns={"mag_err": "noise"}))


def in_counts(name):
    table = as_flux(star())
    zero_point = np.random.default_rng(0).uniform(26, 27.5, len(table))
    scale = 10 ** (0.4 * (zero_point - 23.9))
    return table.assign(
        flux=table.flux * scale, flux_err=table.flux_err * scale, **{name: zero_point}
    )


def test_a_zero_point_for_each_row(route):
    assert_event(classified(route, in_counts("zp")))
    with pytest.raises(InputError, match="--zero-point C0"):
        classified(route, in_counts("C0"))
    assert_event(classified(route, in_counts("C0"), zero_point="C0"))
    applied = as_flux(star()).assign(zp=in_counts("zp")["zp"])
    with pytest.raises(InputError, match="--no-zero-point"):
        classified(route, applied)
    assert_event(classified(route, applied, zero_point=False))


@pytest.mark.parametrize("kind", ["lens", "pulsator", "mira", "eclipses", "walk"])
@pytest.mark.parametrize("order", ["by time", "shuffled"])
def test_columns_that_explain_nothing_are_ignored(kind, order):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        nights = np.sort(rng.choice(np.flatnonzero(np.arange(1100) % 365 < 240), 60, replace=False))
        time = np.sort(59000 + np.repeat(nights, 5) + rng.uniform(0, 0.3, 300))
        signal = {
            "lens": -2.5 * np.log10(lcaccel.magnification(time, 59500, 40, 0.05)),
            "pulsator": 0.4 * np.sin(time / 0.09),
            "mira": 2 * np.sin(time / 50),
            "eclipses": 0.8 * (time % 1.37 < 0.15),
            "walk": np.cumsum(rng.normal(0, 0.02, 300) * np.sqrt(np.diff(time, prepend=59000))),
        }[kind]
        mag = 18 + signal + rng.normal(0, 0.01, 300)
        table = pd.DataFrame({"mjd": time, "mag": mag, "mag_err": 0.01}).assign(
            a=time.astype(int),  # The night, the year, the shot in its night and the chip.
            b=(time - 59000) // 365,
            c=np.tile(np.arange(5), 60),
            d2=rng.integers(0, 4, 300),
            above=(mag < np.median(mag)).astype(int),
            rounded=mag.round(1 + (kind == "eclipses")),
            other_aperture=mag + rng.normal(0, 0.02, 300),
            weather=rng.choice(["clear", "thin"], 300),
            moon=rng.random(300),
        )
        table = table.sample(frac=1, random_state=0) if order == "shuffled" else table
        assert len(as_curves(table).time) == len(as_curves(as_flux(table)).time) == 300


def test_a_key_that_the_first_record_lacks():
    records = two_sites("band").to_dict("records")
    records[0] = {"mjd": 58000.0}
    assert_event(lcaccel.classify(records), points=119)


def test_a_lone_y_is_no_band(route):
    table = as_flux(star(), "y", "dy").rename(columns={"mjd": "t"})
    with pytest.raises(InputError, match=r"mag=.*flux="):
        classified(route, table)
    assert_event(classified(route, table, flux="y"))


def test_fluxes_win_over_magnitudes_that_cannot_say_the_same(route):
    table = as_flux(star(), less=229)
    mag = 23.9 - 2.5 * np.log10(table["flux"].where(table["flux"] > 0))
    assert_event(classified(route, table.assign(mag=mag, mag_err=0.1)))
    assert_event(classified(route, as_flux(star()).assign(mag=666.0, mag_err=0.0)))
    assert as_curves(as_flux(star()).assign(mag=18.0, mag_err=0.1)).is_mag


def test_a_bare_error_beside_both_is_refused(route):
    table = star().rename(columns={"mag_err": "err"}).assign(flux=as_flux(star())["flux"])
    with pytest.raises(InputError, match=r"'err' could be.*--error"):
        classified(route, table)
    assert_event(classified(route, table, mag="mag", error="err"))


@pytest.mark.parametrize(
    ("value", "error"),
    [("magpsf_corr", "sigmapsf_corr"), ("w1mpro", "w1sigmpro"), ("rel_flux_C2", "rel_flux_err_C2")],
)
def test_the_error_of_a_named_value(value, error):
    table = {"mjd": [1.0], "magpsf": [9.0], "sigmapsf": [1.0], value: [18.0], error: [0.5]}
    assert as_curves(table, mag=value).error.tolist() == [0.5]


@pytest.mark.parametrize(
    ("name", "factor"),
    [("time [hr]", 24), ("t (minutes)", 1440), ("time [yr]", 1 / 365.25), ("time_s", 86400)],
)
def test_units_of_time(route, name, factor):
    table = star()
    assert_event(classified(route, table.assign(**{name: (table.pop("mjd") - 59000) * factor})))


def test_an_unknown_unit_is_refused(route):
    for old, new in [("mjd", "time [orbits]"), ("mag_err", "mag_err [%]"), ("mag", "mag [mJy]")]:
        with pytest.raises(InputError, match="the unit"):
            classified(route, star().rename(columns={old: new}))


def test_units_of_brightness(route):
    table, expected = star(), lcaccel.classify(star())["t_E"]
    errors = table.drop(columns="mag_err").assign(**{"mag_err [mmag]": 20})
    both = errors.drop(columns="mag").assign(**{"mag (mmag)": (table["mag"] - 18) * 1000})
    for own in (errors, both):
        assert classified(route, own)["t_E"] == pytest.approx(expected, rel=1e-3)
        assert as_curves(own).error == pytest.approx(0.02)


def test_quantities_are_converted_once():
    curves = LightCurves([1, 2], flux=[1, 2] * u.Jy, error=[250, 500] * u.mJy)
    assert curves.error.tolist() == [0.25, 0.5]
    table = QTable({"time [s]": [0, 43200] * u.s, "mag": [9, 8] * u.mmag})
    assert (as_curves(table).time.tolist(), as_curves(table).value[1]) == ([0, 0.5], 0.008)
    times = list(Time([59000, 59001], format="mjd"))
    assert as_curves({"time": times, "flux": [1, 2]}).time.tolist() == [59000, 59001]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda time: (time - 40587) * 86400, "too large to be days"),
        (
            lambda time: time + np.where(np.arange(120) % 2, 2400000.5, -49999.5),
            "different origins",
        ),
        (lambda time: time - 50000 * (time > 59400), "different origins"),
    ],
)
def test_times_that_cannot_be_right(route, change, message):
    table = star().assign(mjd=lambda table: change(table["mjd"]))
    with pytest.raises(InputError, match=message):
        classified(route, table)
    with pytest.raises(InputError, match=message):
        lcaccel.fit(LightCurves(table["mjd"], mag=table["mag"]))


def test_heliocentric_times_win_unless_they_are_missing(route):
    table = star().assign(hjd=lambda table: table["mjd"] + 2400000.504)
    assert classified(route, table)["t0"][0] > 2400000
    for worse in (np.nan, -99.0):
        assert_event(classified(route, table.assign(hjd=worse)))


def test_copies_count_once(route):
    results = classified(route, pd.concat([star(), star()], ignore_index=True))
    assert results["probability"] == lcaccel.classify(star())["probability"]
    assert (results["n_points"][0], results["n_dropped"][0]) == (120, 120)


@pytest.mark.parametrize("fill", [3.4e38, -9.97e36, 1e20])
def test_fill_values_are_dropped_and_luminosities_are_not(route, fill):
    table = as_flux(star())
    assert_event(classified(route, table.assign(flux=table.flux * 1e35, flux_err=5e35)))
    table.loc[7, "flux"] = fill
    assert_event(classified(route, table), points=119)
    assert lcaccel.best_periods(table)["power"] == lcaccel.best_periods(table.drop(7))["power"]


def test_positions_and_kept_columns_reach_the_results(route):
    table = field().assign(RA=lambda t: t.object_id + t.mjd % 1e-5, Dec=-29.0, t0=5.0)
    table = table.assign(note=table["object_id"].map("n{}".format)).sort_values("mjd")
    results = classified(route, table, keep=["note"])
    assert results["ra"] == pytest.approx(results["id"], abs=1e-4)
    assert results["dec"].tolist() == [-29] * 3
    assert results["note"].tolist() == [f"n{name}" for name in results["id"]]
    curves = as_curves(table)[[2, 0]]
    assert (
        curves.where(curves.time > 59100).properties["ra"].tolist()
        == results["ra"][[2, 0]].tolist()
    )


def test_kept_columns_lose_nothing(route):
    results = classified(route, star().assign(a="007", b=0.25, status=3), keep=["a", "b", "status"])
    assert [results[name][0] for name in ("a", "b", "status_input")] == ["007", 0.25, 3]


def test_the_account_names_columns_and_reasons():
    table = star().assign(catflags=0, airmass=1.2)
    table.loc[:1, "catflags"], table.loc[2, "mag"], table.loc[3, "mag_err"] = 1, 99.99, 0
    table.loc[4, "mag"] = np.nan
    account = describe(pd.concat([table, table[-1:]]))
    plan = "time=mjd mag=mag error=mag_err flags=catflags (ZTF release); ignored 'airmass'"
    assert (list(account.plans), account.used) == ([plan], 115)
    assert account.dropped == {
        "flagged": 2,
        "sentinel or fill value": 1,
        "without a positive error": 1,
        "without a time or value": 1,
        "exact copy": 1,
    }


def clean_table():
    table = field(bases=(18, 17, 19))
    red = np.arange(len(table)) % 2 == 1
    return table.assign(band=np.where(red, "r", "g"), mag=table["mag"] - 0.7 * red)


SPELLINGS = {
    "object_id": ["object_id", "ObjID", "star", "KIC", "thing", "cat_no", "my_id"],
    "band": ["band", "Filter", "passband", "telescope", "channel", "obs"],
    "mjd": ["mjd", "HJD", "Time", "t", "when"],
    "mag": ["mag", "Magnitude", "brightness"],
    "mag_err": ["mag_err", "e_mag", "Error", "sigma", "dmag", "precision"],
}
UNITS = {
    "mjd": {"": 1, " [d]": 1, " (hours)": 24, " [s]": 86400, " [fortnight]": 1 / 14},
    "mag": {"": 1, " (mag)": 1, " [mmag]": 1000},
    "mag_err": {" [mag]": 1, " (mmag)": 1000, " [ppt]": 921},
}


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_rewritten_table_gives_the_same_result_or_a_refusal(data):
    table, expected = clean_table(), lcaccel.classify(clean_table())
    renamed = data.draw(st.sets(st.sampled_from(list(SPELLINGS)), max_size=2))
    names = {
        n: data.draw(st.sampled_from(own)) if n in renamed else n for n, own in SPELLINGS.items()
    }
    for name in data.draw(st.sets(st.sampled_from(list(UNITS)), max_size=2)):
        unit = data.draw(st.sampled_from(list(UNITS[name])))
        table[name], names[name] = table[name] * UNITS[name][unit], names[name] + unit
        if name == "mag" and "mmag" in unit and names["mag_err"][-1] not in ")]":
            names["mag_err"] += " [mag]"  # A bare error has the unit of its value.
    copied = data.draw(st.sampled_from([0, 0.1, 1]))
    table = pd.concat([table, table.sample(frac=copied, random_state=1)], ignore_index=True)
    by = data.draw(st.sampled_from([[], ["mjd"], ["band", "mjd"], ["object_id", "band"], ["mag"]]))
    table = table.sort_values(by, ascending=data.draw(st.booleans()), ignore_index=True)
    table = table[data.draw(st.permutations(list(table)))].rename(columns=names)
    try:
        results = classified(data.draw(st.sampled_from(ROUTES)), table)
    except InputError:
        assert renamed or any(odd in "".join(table) for odd in ("fortnight", "ppt", "] ", ") "))
        return
    results = results[np.argsort(results["id"])]
    for name in ("id", "n_points", "verdict"):
        assert results[name].tolist() == expected[name].tolist()
    for name in ("probability", "t_E"):
        np.testing.assert_allclose(results[name], expected[name], rtol=1e-2, atol=1e-4)
