"""The commands' options. One that is not given is None, which leaves the choice to the library."""

import argparse
from pathlib import Path

import minstats

DATA_HELP = (
    "shapes, shape-parts, digits, mnist, cifar10, modelnet10 or modelnet40; "
    "or the path of a folder, a table or an archive"
)


def positive(text: str) -> int:
    """Parse a whole number above zero."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def names(text: str) -> tuple[str, ...]:
    """Parse a list of names with commas between them."""
    items = tuple(item.strip() for item in text.split(","))
    if not all(items):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of names with commas between them")
    return items


def parser() -> argparse.ArgumentParser:
    """Build the parser of every command."""
    root = argparse.ArgumentParser(prog="minstats", description="Deep learning on point sets.")
    root.add_argument("--version", action="version", version=f"minstats {minstats.__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    _add_train_options(command("train", "train a model, and write it with its metrics and a report"))
    _add_evaluate_options(command("evaluate", "score a model on a data set"))
    _add_predict_options(command("predict", "label files and folders with a model"))
    _add_explain_options(command("explain", "show which points and channels a model's answers rest on"))
    describe = command("describe", "print a file's nine statistics, channel by channel")
    describe.add_argument("file", metavar="FILE", type=Path)
    describe.add_argument("--json", action="store_true", help="print one JSON object")
    check = command("check", "test the mathematics of minstats, or of your own op, statistic or net")
    check.add_argument("target", metavar="FILE.py:NAME", nargs="?", help="what to test; this runs the file")
    course = command("course", "write the course's lessons and a blank package into a folder")
    course.add_argument("folder", metavar="FOLDER", type=Path, help="a file that is there already is never changed")
    _add_grade_options(command("grade", "grade the functions and the exercises in a folder of the course"))
    return root


def _add_train_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--out", metavar="DIR", type=Path, help="where to write (default: runs/NAME)")
    parser.add_argument("--resume", action="store_true", help="go on with an interrupted run of this command")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier model in DIR")

    add = _add_reading_options(parser, with_labels=True).add_argument
    add("--task", choices=("classify", "segment", "regress"), help="where the labels do not settle it")
    add("--features", metavar="LIST", type=names, help="the columns to learn from (default: all measurements)")
    add("--exclude", metavar="LIST", type=names, help="columns to leave out; here and in --features, 3-168 is a range")
    add("--covariates", metavar="LIST", type=names, help="further columns of the sheet to learn from")
    add("--tile", metavar="WIDTH", help="cut scenes into tiles this wide: auto, none, or a width in the units of x")

    add = parser.add_argument_group("the net").add_argument
    add("--net", metavar="NAME", help="small, resnet18, pointnet or deepsets; to segment, small or unet")
    add("--width", metavar="N", type=positive, help="channels in the first layer")
    add("--statistics", metavar="LIST", type=names, help="such as mean,moment2,max (default: all nine)")
    add("--combine", choices=("cat", "sum"), help="how a layer joins its global and per-point branches")

    add = parser.add_argument_group("the inputs").add_argument
    add("--kind", choices=("auto", "shapes", "molecules", "table", "scenes"), help="what the sets are")
    add("--points", metavar="N", type=positive, help="the most points that the net sees of a set at a time")
    add("--normalize", metavar="HOW", help="auto, shape, shape+size, shape+position, shape+size+position or none")
    add("--count", metavar="HOW", help="the number of points: auto, none, input, total or total+input")
    add("--rare-points", choices=("auto", "sample", "keep", "whole"), help="whether a few points can decide a label")
    add("--zeros", choices=("auto", "missing", "keep"), help="whether points repeated at 0 0 0 are missing returns")
    add("--log", choices=("auto", "heavy", "none"), help="whether heavy-tailed channels are put on a log scale")
    add("--neighbours", metavar="LIST", help="the sizes of each point's neighbourhoods: auto, none, or such as 8,32")
    add("--orientation", choices=("auto", "none", "axes", "upright", "keep"), help="how much of rotation matters")
    add("--kernel", choices=("auto", "none", "blend"), help="whether the net is blended with its baseline")
    add(
        "--augment",
        metavar="LIST",
        type=names,
        help="auto, none, or any of resample, jitter, clutter, uneven, rotate, mirror, scale, stretch, tilt and shift",
    )
    add("--up", choices=("x", "y", "z"), help="the axis that points up")

    add = parser.add_argument_group("the training").add_argument
    add("--epochs", metavar="N", type=positive)
    add("--batch-size", metavar="N", type=positive)
    add("--optimizer", choices=("auto", "muon", "adam", "sgd"))
    add("--lr", metavar="X", type=float, help="the learning rate")
    add("--weight-decay", metavar="X", type=float)
    add("--smoothing", metavar="X", type=float, help="the share of each label that is spread over all classes")
    add("--holdout", metavar="X", type=float, help="the share of the sets kept for validation, if DATA has none")
    add("--folds", metavar="K", type=positive, help="cross-validate, then train on every set (default: 5 for few sets)")
    add("--seed", metavar="N", type=int, help="the same seed gives the same model")
    add("--engine", choices=("explicit", "textbook", "autograd"), help="how gradients are computed")
    add("--dtype", choices=("float32", "float64"))
    _add_backend_option(parser)


def _add_evaluate_options(parser: argparse.ArgumentParser) -> None:
    _add_model_options(parser)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--split", choices=("train", "validation", "test"), help="default: test, or else what there is")
    parser.add_argument("--points", metavar="N", type=positive, help="see at most N points of each set")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    _add_reading_options(parser, with_labels=True)


def _add_predict_options(parser: argparse.ArgumentParser) -> None:
    _add_file_options(parser)
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help="where to write predictions.csv, or a segmenter's labelled files (its default: predictions)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def _add_explain_options(parser: argparse.ArgumentParser) -> None:
    _add_file_options(parser)
    add = parser.add_argument
    add("--out", metavar="DIR", type=Path, default=Path("explanations"), help="where to write (default: explanations)")
    add(
        "--target",
        metavar="NAME",
        help="the class to ask about (default: the predicted one), or one of several targets",
    )
    add("--json", action="store_true", help="print one JSON object")


def _add_grade_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=Path, nargs="?", help="this runs its code (default: the folder you are in)")
    add("--json", action="store_true", help="print one JSON object, with every failure")
    add("--seed", metavar="N", type=int, help="to repeat a grading")
    add("--exit-zero", action="store_true", help="exit with status 0 even if some of the work does not pass")


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that runs a model on files."""
    _add_model_options(parser)
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="files, or folders of them")
    parser.add_argument("--category", metavar="NAME", help="the kind of object, for a model that needs it")
    _add_reading_options(parser, with_labels=False)


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that opens a model."""
    parser.add_argument("model", metavar="MODEL", type=Path, help="a model file, or the folder that train wrote")
    parser.add_argument("--up", choices=("x", "y", "z"), help="the axis that points up (default: as in training)")
    _add_backend_option(parser)


def _add_backend_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=("numpy", "cupy"), help="cupy runs on an NVIDIA GPU")


def _add_reading_options(parser: argparse.ArgumentParser, with_labels: bool) -> argparse._ArgumentGroup:
    """Add the options that say how the user's own files are to be read, and return their group."""
    group = parser.add_argument_group("your own files")
    group.add_argument("--set-column", metavar="NAME", help="in a long table, the column that names each set")
    holds = "label, and perhaps its split and group" if with_labels else "covariates"
    group.add_argument("--labels", metavar="SHEET", type=Path, help=f"a table with each file's name and {holds}")
    group.add_argument("--name-column", metavar="NAME", help="the sheet's column of names, if two could be that")
    if with_labels:
        group.add_argument("--label-column", metavar="NAME", help="the column of labels, or several to regress on")
        group.add_argument(
            "--groups",
            metavar="COLUMN|REGEX",
            help="keep related sets on one side of a split: a column of the table or sheet, or a pattern in the paths",
        )
        group.add_argument(
            "--ignore-label", metavar="LIST", type=names, help="the labels of unlabelled points, or none (default: -1)"
        )
    group.add_argument("--columns", metavar="LIST", type=names, help="column names for files with no header")
    return group
