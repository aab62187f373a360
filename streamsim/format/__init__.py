"""Every key name and byte layout, each beside its encoder and decoder. No I/O."""
