"""Taking up the gate: first settings, the baseline, and the proof that it can fail."""
