network: {hidden: 8, steps: 12}
