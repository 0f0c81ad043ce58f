"""The largest input that is read. Each limit is far above real use."""

from bayesrl.errors import DataError

MAX_BYTES = 2_000_000_000  # of one file, uncompressed
MAX_ROWS = 10_000_000
MAX_OPTIONS = 500
MAX_TRIALS_PER_SUBJECT = 100_000


def check_rows(count: int) -> None:
    """Refuse more rows than the limit."""
    if count > MAX_ROWS:
        raise DataError(
            f"The data have more than {MAX_ROWS:,} rows, which is the limit. "
            "Check that a row is a trial, or analyse the data in parts."
        )
