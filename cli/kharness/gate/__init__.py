"""What turns runs into a CI gate: baselines, shards, merging and the last failures."""
