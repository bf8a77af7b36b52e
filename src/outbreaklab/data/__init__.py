"""The reader, and the sources that turn files into datasets."""
