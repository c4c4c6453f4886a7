"""Reproduces Table 3. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table3", *sys.argv[1:]]))
