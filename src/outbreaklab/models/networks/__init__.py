"""Small networks trained many at a time: every weight has a leading member axis."""
