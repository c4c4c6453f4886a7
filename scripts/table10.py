"""Reproduces Table 10. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table10", *sys.argv[1:]]))
