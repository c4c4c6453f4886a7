"""Reproduces Table 13. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table13", *sys.argv[1:]]))
