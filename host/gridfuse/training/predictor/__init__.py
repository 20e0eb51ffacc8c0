"""Trains the lane-sequence predictor."""
