steps: 40
members: 2
