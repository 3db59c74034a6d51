"""The first word of every seed, which keeps the sets' backgrounds apart."""

TRAINING, DEVELOPMENT, CALIBRATION, TEST = 1, 2, 3, 4
