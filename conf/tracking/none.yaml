# Write the output folder only.
enabled: false
