"""What a run tells people and programs: console, log, records, TensorBoard and summary."""
