# Your own series: CSV, TSV, xlsx or Parquet.
_target_: outbreaklab.data.sources.csv.CsvSource
path: ???
date: date
target: [value]
