"""The largest inputs that hnr accepts. Each lies well above real use; docs/limits.md lists them."""

from hnr.errors import InputError

VARIABLES = 1_000_000  # the largest metabolic models have under 100,000 reactions
DIMENSION = 20_000  # rounding holds several dense square matrices, each 3.2 GB at this size
ROWS = 10_000_000
FILE_BYTES = 2**30  # after decompression
ARRAY_VALUES = 2**33  # in one array, such as the draws of one call: 64 GiB
CHAINS = 1_000_000
COST = 1e15  # of one integral, in the walks' units: about twelve days of one core
STEPS = 10**13  # of one chain, for `thin` and `warmup`: over a day's work at the very least


def check(what: str, amount: float, limit: int) -> None:
    """Refuse an `amount` of `what` that is past `limit`."""
    if amount > limit:
        raise InputError(f"{what} is {amount:,}, past hnr's limit of {limit:,}")


def check_draws(values: int) -> None:
    """Refuse to return more `values` from one call than an array may hold."""
    check("the number of values to draw", values, ARRAY_VALUES)
