"""Reproduces Table 14. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table14", *sys.argv[1:]]))
