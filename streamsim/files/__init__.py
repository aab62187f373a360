"""Reading files and tables, and writing exports.

Reading is one pipeline:

    opening    bytes to a `Source`, through `delimited`, `documents`, `workbooks` or `tables`
    layout     which column is which: what was `asked`, then by `names` and `contents`
    cells      each cell's meaning, by `values` and `dates`
    reading    the checks of all the rows together, which then wait in `Ratings`
"""
