# Changes to each experiment's config, which `dvc exp run -S +first.model.lr=0.01` writes.
first: {}
