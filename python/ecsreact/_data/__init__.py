"""Values of many entities at once: arrays in, columns out, and conditions."""
