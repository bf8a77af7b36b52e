steps: 40
members: 2
hidden: [16]
