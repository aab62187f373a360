"""The Python interface: the facade, and producing, waiting and working behind it."""
