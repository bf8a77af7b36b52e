network: {steps: 20}
