network: {members: 1, steps: 12}
