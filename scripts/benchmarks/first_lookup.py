"""A program that prints the seconds its first lookup took, and the overlap that it found.

Arguments: URL SPACE ITEM ITEM.
"""

import sys
from time import perf_counter

from streamsim import connect

if __name__ == "__main__":
    url, name, a, b = sys.argv[1:]
    with connect(url, space=name) as space:
        start = perf_counter()
        similarity = space.items.similarity(a, b)
        print(perf_counter() - start, similarity.overlap)
