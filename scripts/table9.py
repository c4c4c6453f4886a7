"""Reproduces Table 9. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "table9", *sys.argv[1:]]))
