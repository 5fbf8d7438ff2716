"""From blocks of samples to cleaned frames, with a weight for each bin."""
