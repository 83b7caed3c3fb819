"""The benchmarks compare like with like, and docs/speed.md shows what they measured."""

import json
from dataclasses import replace

import pytest

from benchmarks.speed import report
from benchmarks.speed.cases import NETS, Case
from benchmarks.tables import PAGE, RESULTS

NO_PYTORCH = 'PyTorch is not installed: pip install ".[benchmarks]"'


def test_the_page_has_the_tables_of_the_stored_results():
    results = json.loads((RESULTS / "speed.json").read_text())
    sections = report.sections(results)
    assert set(sections) == {*report.TABLES, "machine"}
    for name, section in sections.items():
        assert f"<!-- {name} -->\n{section}\n<!-- end -->" in PAGE.read_text("utf-8")


def test_each_net_of_array_code_agrees_with_its_twin():
    pytest.importorskip("torch", reason=NO_PYTORCH)
    from benchmarks.speed.own.pairs import DESIGNS, check_agreement

    for design in DESIGNS.values():
        assert check_agreement(design, sets=2) < 1e-10


def test_a_twin_that_computes_something_else_is_refused():
    pytest.importorskip("torch", reason=NO_PYTORCH)
    from benchmarks.speed.own.pairs import DESIGNS, check_agreement

    def without_relu():
        twin = DESIGNS["chamfer"].twin()
        twin.decode[1].forward = lambda x: x
        return twin

    with pytest.raises(AssertionError, match="differ by"):
        check_agreement(replace(DESIGNS["chamfer"], twin=without_relu), sets=2)


@pytest.mark.parametrize("net", NETS)
def test_each_built_in_net_agrees_with_its_forms_in_pytorch(net):
    pytest.importorskip("torch", reason=NO_PYTORCH)
    from benchmarks.speed.peers import check_agreement

    assert check_agreement(Case(net, 16, "mixed", sets=3)) < 1e-8
