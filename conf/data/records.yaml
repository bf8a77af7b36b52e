# Your own records and a column of classes to predict: one file, a folder or a pattern.
_target_: outbreaklab.data.sources.records.RecordFiles
path: ???
