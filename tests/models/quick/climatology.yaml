days: 365
