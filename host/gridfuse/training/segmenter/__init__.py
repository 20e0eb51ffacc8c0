"""Training of the segmenter: a small network, or boosted trees on pixel features."""
