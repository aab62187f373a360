"""The numba kernels: arrays in, arrays out. They know nothing of the cache or of Redis."""
