"""The trend, wave and hybrid models, reconstructed from Hussein et al. (2022)."""
