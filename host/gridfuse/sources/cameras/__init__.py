"""Camera images, from recordings, files and live cameras, matched to frames by time."""
