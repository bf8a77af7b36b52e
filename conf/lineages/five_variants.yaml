# The five variants of concern, with all of Omicron as one.
Earlier: [Other]
Alpha: [B.1.1.7, Q]
Beta: [B.1.351]
Gamma: [P.1]
Delta: [B.1.617.2, AY]
Omicron: [B.1.1.529, BA, BQ, XBB]
