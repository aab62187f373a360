collect_ignore = ["freeze.py"]  # it runs only against the release
