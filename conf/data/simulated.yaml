# A seeded epidemic of several regions and variants, with reporting noise and revisions.
_target_: outbreaklab.data.sources.simulated.Simulated
seed: 0
regions: 8
variants: 4
length: 156
