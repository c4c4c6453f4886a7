"""Reproduces Table 6. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table6", *sys.argv[1:]]))
