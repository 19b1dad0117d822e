"""One update and one evaluation, over towers."""
