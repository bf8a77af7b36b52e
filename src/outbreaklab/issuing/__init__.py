"""A forecast that is issued: its files, submission, brief and track record."""
