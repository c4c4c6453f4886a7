"""Reproduces Table 7. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table7", *sys.argv[1:]]))
