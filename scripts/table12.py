"""Reproduces Table 12. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table12", *sys.argv[1:]]))
