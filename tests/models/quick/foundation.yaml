steps: 4
