"""Reproduces Figure 5. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "figure5", *sys.argv[1:]]))
