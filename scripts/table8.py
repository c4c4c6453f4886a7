"""Reproduces Table 8. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table8", *sys.argv[1:]]))
