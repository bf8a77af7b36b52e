donors: {ilinet: {_target_: outbreaklab.data.sources.simulated.Simulated, length: 40, last_date: "1999-12-25"}}
pretraining: {steps: 20}
memory: 3
models:
  seasonal: {members: 1, steps: 20, hidden: [8]}
  recent: null
  timeless: {members: 1, steps: 20, hidden: [8]}
