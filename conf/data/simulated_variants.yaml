# One variant of a simulated epidemic, with its share and all cases as signals.
_target_: outbreaklab.data.sources.simulated_variants.SimulatedVariants
regions: 12
variants: 4
length: 120
variant: 4
