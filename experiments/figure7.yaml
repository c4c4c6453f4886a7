title: "Figure 7: why the calibration is not scaled to sum 1"
caption: >-
  In a regular graph of this kind all factors are equal, so their shares are 1/8 whatever the degree. The
  calibration scaling c = ξ² / Σξ keeps the graphs apart.
measure: nothing
draw: scalings
