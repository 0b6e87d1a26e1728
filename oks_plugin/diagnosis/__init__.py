"""Why AP is lost: error classes, corrections, slices, intervals and sigmas."""
