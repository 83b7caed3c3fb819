"""FCS files are read as their keywords declare."""

import warnings

import flowio
import numpy as np
import pytest

import minstats as ms

pytestmark = pytest.mark.filterwarnings("error")
EVENTS = np.array([[10, 200], [30, 400], [50, 600]])
FLOATS = EVENTS.astype("<f4").tobytes()
SPILLOVER = np.array([[1, 0.25], [0.5, 1]])
MATRIX = "2,A,B,1,0.25,0.5,1"


def fcs(data=FLOATS, version="3.1", delimiter="/", offsets=None, extra=None, **changes):
    """Three events of the channels A and B. A keyword that is changed to None is left out."""
    start, end = 600, 599 + len(data)
    keywords = dict(BEGINDATA=start, ENDDATA=end, BYTEORD="1,2,3,4", DATATYPE="F", MODE="L", PAR=2, TOT=3)
    for number, name in enumerate("AB", 1):
        keywords |= {f"P{number}N": name, f"P{number}B": 32, f"P{number}R": 1024, f"P{number}E": "0,0"}
    pairs = (extra or {}) | {f"${name}": value for name, value in (keywords | changes).items() if value is not None}
    words = [str(word).replace(delimiter, 2 * delimiter) for pair in pairs.items() for word in pair]
    text = delimiter.join(["", *words, ""]).encode()
    places = (58, 57 + len(text), *(offsets or (start, end)), 0, 0)
    return (f"FCS{version}    {''.join(f'{at:8}' for at in places)}".encode() + text).ljust(start) + data


def integers(widths, order="little", events=EVENTS):
    return b"".join(int(n).to_bytes(width, order) for event in events for n, width in zip(event, widths, strict=True))


ALIKE = {
    "big-endian doubles": fcs(EVENTS.astype(">f8").tobytes(), DATATYPE="D", BYTEORD="4,3,2,1", P1B=64, P2B=64),
    "24 bits": fcs(integers([3, 3]), DATATYPE="I", P1B=24, P2B=24),
    "several widths": fcs(integers([1, 3], "big"), DATATYPE="I", BYTEORD="4,3,2,1", P1B=8, P2B=24),
    "flags above the range": fcs(integers([4, 4], events=EVENTS + 2048), DATATYPE="I", P1R=1000),
    "mixed types": fcs(np.array(list(map(tuple, EVENTS)), "<u4,<f4").tobytes(), "3.2", P1DATATYPE="I", MODE=None),
    "floats called logarithmic": fcs(P2E="4,1"),
    "a gain after an empty value": fcs((EVENTS * [1, 2]).astype("<f4").tobytes(), COM="", P2G=2),
    "an empty value before a required keyword": fcs(extra={"NOTE": ""}),
    "a delimiter in a value": fcs(delimiter="\\", extra={"FOLDER": "\\data\\$P1G\\2\\"}),
    "a form feed for a delimiter": fcs(delimiter="\f", extra={"OPERATOR": "Zoë"}),
    "offsets only in the text": fcs(offsets=(0, 0)),
    "an end one byte too far": fcs(offsets=(600, 624), ENDDATA=624),
    "version 2": fcs(version="2.0", BEGINDATA=None, ENDDATA=None, TOT=None),
    "a matrix that changes nothing": fcs(SPILLOVER="2,A,B,1,0,0,1"),
    "values that flowCore transformed": fcs(SPILLOVER=MATRIX, extra={"transformation": "custom"}),
}


@pytest.mark.parametrize("name", ALIKE)
def test_every_way_to_store_the_events_gives_the_same_values(write, name):
    cloud = ms.read_cloud(write("a.fcs", ALIKE[name]))
    assert (cloud.channels, cloud.points.tolist()) == (("A", "B"), EVENTS.tolist())


def test_logarithmic_integers_are_made_linear_and_have_no_gain(write):
    data = integers([2, 2], events=[[0, 0], [256, 512], [512, 768]])
    content = fcs(data, DATATYPE="I", P1B=16, P2B=16, P1E="4,0", P2E="4,0.1", P2G=2)
    np.testing.assert_allclose(ms.read_points(write("a.LMD", content)), [[1, 0.1], [10, 10], [100, 100]])


def test_another_program_reads_the_same_values(tmp_path):
    values = np.random.default_rng(0).normal(size=300).tolist()
    with (tmp_path / "a.fcs").open("wb") as file:
        flowio.create_fcs(file, values, ["FL1", "FL2", "Time"], ["CD3/CD4", "", ""], {"p2g": "4", "timestep": "0.5"})
    np.testing.assert_array_equal(ms.read_points(tmp_path / "a.fcs"), flowio.FlowData(tmp_path / "a.fcs").as_array())


@pytest.mark.parametrize(("step", "factor"), [("0.5", 0.5), ("none", 1), (None, 1)])
def test_the_clock_keeps_its_name_and_is_no_feature(write, step, factor):
    path = write("a.fcs", fcs(P2N="Time", P2S="Time (51.20 sec.)", P2G=4, TIMESTEP=step))
    assert ms.read_points(path).tolist() == (EVENTS * [1, factor]).tolist()
    with pytest.warns(ms.MinstatsWarning, match="Time"):
        assert ms.read_cloud(path).channels == ("A",)


@pytest.mark.parametrize("keyword", ["$SPILLOVER", "SPILL"])
def test_a_spillover_matrix_adds_the_compensated_channels(write, keyword):
    raw = EVENTS @ SPILLOVER
    cloud = ms.read_cloud(write("a.fcs", fcs(raw.astype("<f4").tobytes(), P1S="CD4", extra={keyword: MATRIX})))
    assert cloud.channels == ("CD4", "B", "Comp-CD4", "Comp-B")
    np.testing.assert_allclose(cloud.points, np.c_[raw, EVENTS])


def test_raw_and_compensated_files_share_only_their_compensated_channels(write, tmp_path):
    write("raw/a.fcs", fcs((EVENTS @ SPILLOVER).astype("<f4").tobytes(), P1S="CD4", SPILLOVER=MATRIX))
    write("exported/b.fcs", fcs(P1N="Comp-A", P2N="FJComp-B", P1S="CD4", SPILLOVER=MATRIX))
    with pytest.warns(ms.MinstatsWarning, match="CD4, B"):
        data = ms.load_dataset(tmp_path)
    assert data.channels == ("Comp-CD4", "Comp-B")
    np.testing.assert_allclose(data.train.clouds, [EVENTS, EVENTS])


def test_a_model_of_compensated_events_is_not_given_raw_ones(write):
    with pytest.raises(ms.MinstatsError, match="lacks Comp-CD4"):
        ms.read_cloud(write("a.fcs", fcs(P1S="CD4")), channels=["Comp-CD4"])


@pytest.mark.parametrize(
    ("changes", "note", "count"),
    [
        ({"SPILLOVER": "2,A,B,1,1,1,1"}, "nothing is compensated", 3),
        ({"SPILLOVER": "2,A,C,1,0.5,0,1"}, "nothing is compensated", 3),
        ({"NEXTDATA": 900}, "several data sets", 3),
        ({"TOT": 2}, "room for 3", 2),
    ],
)
def test_what_is_not_read_is_named(write, changes, note, count):
    with pytest.warns(ms.MinstatsWarning, match=note):
        assert ms.read_points(write("a.fcs", fcs(**changes))).tolist() == EVENTS[:count].tolist()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"BYTEORD": "3,4,1,2"}, "byte order '3,4,1,2'"),
        ({"MODE": "U"}, "histograms"),
        ({"DATATYPE": "A"}, "as text"),
        ({"DATATYPE": "I", "P1B": 10}, "10.* bits"),
        ({"DATATYPE": "D"}, "does not fit .P1B"),
        ({"BEGINDATA": 604}, "disagree"),
        ({"TOT": 4}, "promises 4 events"),
        ({"TOT": 0, "data": b""}, "no points"),
        ({"TOT": 10**10}, "the limit"),
        ({"PAR": 10**10}, "the limit"),
        ({"P2N": None}, "lacks the keyword .P2N"),
        ({"P1G": "high"}, "P1G cannot be read"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(write, changes, cause):
    with pytest.raises(ms.MinstatsError, match=cause):
        ms.read_points(write("a.fcs", fcs(**changes)))


def test_a_damaged_text_gives_finite_points_or_a_cause(write, damage):
    warnings.simplefilter("ignore", ms.MinstatsWarning)
    for whole in [fcs(SPILLOVER=MATRIX), fcs(integers([4, 4]), DATATYPE="I", P1E="4,1")] * 200:
        try:
            points = ms.read_points(write("a.fcs", damage(whole[:300]).ljust(600) + whole[600:]))
        except ms.MinstatsError as error:
            assert "unexpected" not in str(error) and "\n" not in str(error)
        else:
            assert np.isfinite(points).all()


def test_a_spillover_matrix_may_list_channels_by_number(write):
    by_name, by_number = (ms.read_cloud(write("a.fcs", fcs(SPILLOVER=m))) for m in (MATRIX, "2,2,1,1,0.5,0.25,1"))
    assert set(by_number.channels) == set(by_name.channels) == {"A", "B", "Comp-A", "Comp-B"}
    np.testing.assert_allclose(by_number.points[:, [3, 2]], by_name.points[:, 2:])


def test_a_matrix_that_names_no_channels_is_mentioned(write):
    with pytest.warns(ms.MinstatsWarning, match=r"\$COMP is not applied"):
        assert ms.read_cloud(write("a.fcs", fcs(COMP="2,1,0.25,0.5,1"))).channels == ("A", "B")


def test_a_repeated_detector_gets_its_number(write):
    cloud = ms.read_cloud(write("a.fcs", fcs(P2N="A")))
    assert (cloud.channels, cloud.points.tolist()) == (("A", "A-2"), EVENTS.tolist())


@pytest.mark.parametrize(("supplement", "channel", "gain"), [(b"/$P1S/CD4/$P1G/10/", "CD4", 10), (b"PK$P1GK5", "A", 1)])
def test_keywords_may_lie_in_a_supplemental_text(write, supplement, channel, gain):
    content = fcs(BEGINSTEXT=624, ENDSTEXT=623 + len(supplement)) + supplement
    cloud = ms.read_cloud(write("a.fcs", content))
    assert (cloud.channels, cloud.points.tolist()) == ((channel, "B"), (EVENTS / [gain, 1]).tolist())
