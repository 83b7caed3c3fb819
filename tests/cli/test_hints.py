"""The library names its options as Python keywords, and the commands respell them as flags."""

import pickle
import re
from pathlib import Path

import pytest

import minstats as ms
from minstats import data
from minstats.cli.output import with_flags
from minstats.data.cache import cached
from minstats.data.messages import Message, notice

SOURCES = [path.read_text("utf-8") for path in Path(data.__file__).parent.rglob("*.py")]


def test_the_library_names_no_flag():
    assert not [flag for source in SOURCES for flag in re.findall(r"--[a-z]+", source)]


def test_an_error_names_flags_and_leaves_the_users_text_alone(minstats):
    name = "`task`; `columns`.csv"
    Path(name).write_text("x,y,`set_column`\n1,2,3\n")
    start = f"{name}: has the columns x, y, `set_column`; a data set in one table needs"
    assert minstats("train", name).errors() == [f"error: {start} --set-column and --label-column"]
    with pytest.raises(ms.MinstatsError) as caught:
        ms.load_dataset(name)
    assert str(caught.value) == f"{start} `set_column` and `label_column`"
    assert with_flags(pickle.loads(pickle.dumps(caught.value))) == f"{start} --set-column and --label-column"


def test_a_note_names_flags_and_a_value_follows_its_flag(minstats):
    Path("a.csv").write_text("set,id,x,label\n" + "".join(f"{i // 2},{i},{i},{30 + i // 2}\n" for i in range(6)))
    note, error = minstats("train", "a.csv", "--set-column", "set").err.splitlines()
    assert note == "note: a.csv: columns not used as features: id; --features chooses them"
    assert error.endswith("; pass --task classify or --task regress")


def test_predict_names_flags_and_leaves_a_message_without_a_hint_alone(minstats, classifier):
    Path("a.xyz").write_text("1 2 3 4\n")
    first, second = minstats("predict", classifier, "a.xyz", "b; `columns`").errors()
    assert first.endswith("; --columns names them")
    assert second.startswith("error: b; `columns`: ")


def test_a_cached_warning_keeps_its_hint(tmp_path):
    for read in (lambda: notice(Message("`a`", "set `features`")) or {}, pytest.fail):
        with pytest.warns(ms.MinstatsWarning) as caught:
            cached(tmp_path, None, [], read)
        assert with_flags(caught[0].message) == "`a`; set --features"
