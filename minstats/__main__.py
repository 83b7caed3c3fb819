"""`python -m minstats` is the `minstats` command."""

import sys

from minstats.cli import main

sys.exit(main())
