"""Reproduces Table 1. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table1", *sys.argv[1:]]))
