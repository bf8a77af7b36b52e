# Changes to each experiment's config, which `dvc exp run -S +NAME.model.lr=0.01` writes.
simulated: {}
flusight_transfer: {}
