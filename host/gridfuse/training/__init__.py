"""Training of the models. PyTorch is imported only by the modules that need it, and never by `gridfuse run`."""
