"""`minstats grade`, for the lessons in this clone unless you name a folder: python -m tutorials.grade [FOLDER]"""

import sys

from minstats import cli
from minstats.cli.arguments import parser

from .loading import LESSONS

if __name__ == "__main__":
    arguments = ["grade", *sys.argv[1:]]
    if parser().parse_args(arguments).folder is None:
        arguments.append(str(LESSONS))
    sys.exit(cli.main(arguments))
