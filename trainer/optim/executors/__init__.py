"""Where the update's arithmetic runs. `interface` says what an executor is; `host` and `device` hold the three."""
