"""What the newest values will turn out to be. Method: docs/weekly-questions.md."""
