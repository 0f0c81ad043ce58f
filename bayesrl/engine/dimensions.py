"""How trials are laid out in memory for a loop."""

from dataclasses import dataclass

# The columns of a trial's row of integer codes. Each table's columns follow these.
CHOICE, NEW_EPISODE, FEEDBACK, OFFER_START, N_OFFERED, N_ARRIVING, N_SLOTS = range(7)
# Whether the choice was forced; and where the offers list each option's row for starting from.
FORCED, START_ROWS, STAGE = 7, 8, 9
N_CODES = 10
# A table's columns: the entry that this trial reads; in a subject's i-th row, a trial that reads
# the i-th entry; and how many entries the subject has.
ENTRY, EXAMPLE, N_ENTRIES = range(3)
N_TABLE_CODES = 3


@dataclass(frozen=True)
class Dimensions:
    """The shape of the data that a loop is compiled for.

    A trial's row of reals holds its reward and its covariates and then, if ``outcomes``, each
    option's outcome and whether each was shown.

    Attributes
    ----------
    n_options, most_offered, n_covariates : int
    n_offered : int or None
        The size of every offer, where all have the same.
    outcomes : bool
    forced : bool
        Whether any choice was forced.
    n_stages : int
        The stages that the program tells apart, each of which gets code of its own.
    attributes : tuple of tuple of float
        [attribute, option].
    gain : int or None
        The covariate that holds the gain.
    n_contexts : int
        In simulation, the sets of offers and outcomes among which earlier choices decide.
    shared_slots : bool
        Whether options take turns in the slots that hold their state; see `share_slots`.
        Otherwise an option's slot is its own number.
    table_sizes : tuple of int
        Room for the entries of each of the program's tables.
    """

    n_options: int
    most_offered: int
    n_offered: int | None
    n_covariates: int
    outcomes: bool
    forced: bool = False
    n_stages: int = 1
    attributes: tuple[tuple[float, ...], ...] = ()
    gain: int | None = None
    n_contexts: int = 1
    shared_slots: bool = False
    table_sizes: tuple[int, ...] = ()

    @property
    def first_outcome(self) -> int:
        """The column of the first option's outcome."""
        return 1 + self.n_covariates

    @property
    def n_reals(self) -> int:
        """The length of a row of reals."""
        return self.first_outcome + 2 * self.n_options * self.outcomes

    @property
    def n_codes(self) -> int:
        """The length of a row of codes."""
        return N_CODES + N_TABLE_CODES * len(self.table_sizes)

    @property
    def all_offered(self) -> bool:
        """Whether every option is offered on every trial."""
        return self.n_offered == self.n_options
