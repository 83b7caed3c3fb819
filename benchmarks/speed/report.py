"""The tables of docs/speed.md, made from the results alone."""

from statistics import geometric_mean
from typing import Any

from benchmarks.speed.cases import SUBJECTS
from benchmarks.tables import table

Row = dict[str, Any]
THREADS = ("one thread", "two threads")


def speed_up(times: Row, rival: str) -> float:
    return float(times[rival]["ms"] / times["minstats"]["ms"])


def own_table(rows: list[Row]) -> str:
    lines = []
    for is_held_out, group in ((False, "tuned on"), (True, "not tuned on")):
        members = [row for row in rows if row["held out"] == is_held_out]
        for row in members:
            line = [row["net"]]
            for threads in THREADS:
                line += [f"{row[threads]['minstats']['ms']:.0f}", f"{speed_up(row[threads], 'PyTorch'):.2f}"]
            lines.append(line)
        one, two = (geometric_mean(speed_up(row[threads], "PyTorch") for row in members) for threads in THREADS)
        lines.append([f"**geometric mean, {group}**", "", f"**{one:.2f}**", "", f"**{two:.2f}**"])
    return table(["net", "ms on one thread", "speed over PyTorch's", "ms on two", "speed over PyTorch's"], lines)


def built_in_table(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        times = row["times"]
        points = f"{row['points']:,}" + (", mixed" if row["kind"] == "mixed" else "")
        ratios = {form: speed_up(times, form) for form in times if form != "minstats"}
        figures = f"{times['minstats']['ms']:,.0f}", f"{ratios['plain']:.2f}", f"{min(ratios.values()):.2f}"
        lines.append([SUBJECTS[row["net"]].title, points, *figures])
    return table(["net", "points", "ms", "speed over plain PyTorch's", "over the best PyTorch's"], lines)


def memory_table(rows: list[Row]) -> str:
    lines = [[SUBJECTS[row["net"]].title, f"{row['minstats']:,.0f}", f"{row['plain']:,.0f}"] for row in rows]
    return table(["net", "minstats, MB", "plain PyTorch, MB"], lines)


def large_cloud_table(rows: list[Row]) -> str:
    lines = [[row["task"], f"{row['points']:,}", f"{row['seconds']:.1f}", f"{row['megabytes']:,.0f}"] for row in rows]
    return table(["task", "points", "seconds", "peak MB"], lines)


TABLES = {"own": own_table, "built-in": built_in_table, "memory": memory_table, "large-cloud": large_cloud_table}


def sections(results: dict[str, Any]) -> dict[str, str]:
    found = {name: make(results[name]) for name, make in TABLES.items() if name in results}
    return found | {"machine": "; ".join(f"{name}: {value}" for name, value in results["machine"].items()) + "."}
