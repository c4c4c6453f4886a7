title: "Figure 2: equal subtrees, different subgraphs"
caption: The marked nodes have four neighbours each, but the subgraphs that they induce differ, and so do their factors.
measure: nothing
draw: subgraphs
