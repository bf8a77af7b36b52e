memory: 3
models:
  seasonal: {members: 1, steps: 20, hidden: [8]}
  trees: {trees: 3}
