"""Reproduces Table 2. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table2", *sys.argv[1:]]))
