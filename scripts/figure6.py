"""Reproduces Figure 6. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "figure6", *sys.argv[1:]]))
