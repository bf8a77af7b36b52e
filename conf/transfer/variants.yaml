# Learn from each variant that precedes data.variant, in turn.
by: variant
order: [Earlier, Alpha, Delta, BA.1, BA.2, BA.5, BQ.1, XBB]
chain: true
layers: all
freeze: []
steps: 100
rehearsal: 0.9
