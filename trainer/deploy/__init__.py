"""What a trained run is for: loading it without its data, predicting and exporting."""
