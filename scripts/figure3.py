"""Reproduces Figure 3. Takes the options of `supernorm reproduce`."""

import sys

from supernorm.cli.main import main

sys.exit(main(["reproduce", "figure3", *sys.argv[1:]]))
