"""How a posterior is sampled."""

from dataclasses import dataclass, fields
from typing import Any, Self

from bayesrl.arguments import checked_count, checked_seed, refuse_unknown

MAX_ROUNDS = {"default": 6, "nuts": 3}
_DRAWS = 1000
_FEWEST = {"draws": 20, "chains": 2}


@dataclass(frozen=True)
class Sampling:
    """The sampling settings that `fit` takes, with the seed and the cap filled in."""

    seed: int
    max_rounds: int
    sampler: str = "default"
    draws: int = _DRAWS
    chains: int = 4
    cores: int | None = None

    @classmethod
    def from_keywords(cls, **given: Any) -> Self:
        """Check a user's keywords; None asks for the default."""
        refuse_unknown(given, [field.name for field in fields(cls)], "fit has no setting")
        given = {key: value for key, value in given.items() if value is not None}
        sampler = given.pop("sampler", cls.sampler)
        refuse_unknown([sampler], MAX_ROUNDS, "Unknown sampler")
        seed = checked_seed(given.pop("seed", None))
        counts = {
            key: checked_count(key, value, _FEWEST.get(key, 1))
            for key, value in ({"max_rounds": MAX_ROUNDS[sampler]} | given).items()
        }
        return cls(seed=seed, sampler=sampler, **counts)

    @property
    def lengths(self) -> list[int]:
        """The draws a chain in each round.

        NUTS doubles them. The default sampler thins longer chains instead, once there are enough
        draws to pass.
        """
        doubling = [self.draws * 2**number for number in range(self.max_rounds)]
        enough = max(self.draws, _DRAWS)
        return doubling if self.sampler == "nuts" else [min(n, enough) for n in doubling]
