neural: {steps: 20, members: 2}
