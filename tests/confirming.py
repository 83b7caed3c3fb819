import re

from minstats import testing


def confirm_gradients(f, **options):
    """`check_gradients` passes if one example can tell. Here finite differences must confirm every one."""
    detail = testing.check_gradients(f, **options).detail
    assert re.fullmatch(r"(\d+) examples of .* points: \1 confirmed by differences", detail), detail
