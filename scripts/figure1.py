"""Reproduces Figure 1. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "figure1", *sys.argv[1:]]))
