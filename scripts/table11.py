"""Reproduces Table 11. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table11", *sys.argv[1:]]))
