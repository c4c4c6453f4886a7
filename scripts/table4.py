"""Reproduces Table 4. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table4", *sys.argv[1:]]))
