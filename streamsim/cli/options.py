"""The arguments and options that commands in several modules take."""

from typing import Annotated

from typer import Option

from streamsim.measures.formulas import MEASURES

SignedNumber = Annotated[str, "an argument that may start with a minus, without being an option"]

# Writing
Wait = Annotated[bool, Option(help="Wait until it is visible, applying it if no worker does.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Leave out bad rows, and take the rest.")]

# Comparing
Items = Annotated[
    bool | None,
    Option(
        "--items/--users",
        help="What the ids are. Default: users, unless the space compares only items.",
    ),
]
Metric = Annotated[str, Option(help=", ".join(MEASURES))]
NeighborMetric = Annotated[
    str | None, Option(help="Default: pearson, or binary_cosine for purchases and counts.")
]
MinOverlap = Annotated[int, Option(help="The fewest shared ratings that count.")]
Shrinkage = Annotated[float, Option(help="The overlap at which a value counts for half.")]

# Ranking and predicting
K = Annotated[int, Option("--k", "-k", help="How many.")]
Offset = Annotated[int, Option(help="How many to skip, for paging.")]
Exclude = Annotated[list[str] | None, Option(help="An id to leave out. May be repeated.")]
Among = Annotated[list[str] | None, Option(help="An id to choose from. May be repeated.")]
Tags = Annotated[
    list[str] | None, Option("--tags", "--tag", help="A tag that each must have. May be repeated.")
]
WithoutTags = Annotated[
    list[str] | None,
    Option("--without-tags", "--without-tag", help="A tag that none may have. May be repeated."),
]
By = Annotated[str | None, Option(metavar="users|items", help="Whose similarity to use.")]
Method = Annotated[str, Option(metavar="baseline|means", help="How to predict.")]
RankMetric = Annotated[
    str | None, Option(help="What to choose neighbours by. Default: shared likings.")
]

# Serving
Host = Annotated[str, Option(help="Any but a loopback address needs STREAMSIM_API_KEY.")]
Port = Annotated[int, Option(help="0 takes any that is free.")]
