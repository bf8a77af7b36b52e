"""The checks that `hubs.validation` applies to a submission."""
