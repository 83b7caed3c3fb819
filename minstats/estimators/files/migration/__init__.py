"""Converting the files of older formats as they are opened.

Formats 1 and 2 stored choices and scales, and left the rest to the code. The numbers in this package are that code's,
so they must not follow today's defaults.
"""

FIRST_WITH_PARTS = 3  # From this format on, a file holds each part of a model by its class and fields.
