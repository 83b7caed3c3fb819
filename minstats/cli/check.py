"""`minstats check` tests the mathematics of minstats, or of an op, statistic or net of the user's."""

from argparse import Namespace

from minstats.data.messages import import_extra


def run(options: Namespace) -> int:
    import_extra("hypothesis", "testing", "minstats check")
    from minstats.testing.command import run as check

    return check(options.target)
