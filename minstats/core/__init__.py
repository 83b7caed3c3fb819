"""The textbook. Each op is its definition, with its hand-derived gradient directly below.

docs/architecture.md has the order in which to read it. Start at `moments`.

`@replaceable` marks a function for which `minstats.fast` has a quicker equivalent. It changes no result.
"""
