"""What exists only to repeat a published study: its tables, protocols and analyses."""
