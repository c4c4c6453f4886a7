"""Reproduces Figure 2. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "figure2", *sys.argv[1:]]))
