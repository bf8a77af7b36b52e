# Your own table of features and a target.
_target_: outbreaklab.data.sources.table.TableSource
path: ???
