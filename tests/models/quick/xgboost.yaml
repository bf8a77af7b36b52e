trees: 6
