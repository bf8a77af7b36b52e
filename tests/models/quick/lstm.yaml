steps: 30
hidden: 8
members: 1
