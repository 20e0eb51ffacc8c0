"""Where road users go next. Places and directions are complex numbers here: x + iy, in metres."""
