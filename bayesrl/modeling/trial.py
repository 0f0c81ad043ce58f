"""What a rule can read of a trial, and of the option that it is working on.

A *fact* belongs to the row, and a *trait* to the option. Both are recorded by name, and
`engine.facts` finds their numbers once there are trials.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bayesrl.errors import ModelError
from bayesrl.modeling.expression import Expr, Value, as_expr, leaf, leaves
from bayesrl.modeling.maths import where
from bayesrl.wording import suggest


class Names:
    """The ``p``, ``trial`` or ``state`` that a rule is given: quantities, read as attributes."""

    _label: str
    _values: dict[str, Any]
    _added: frozenset[str]

    def __init__(self, label: str, values: Mapping[str, Any], added: Iterable[str] = ()) -> None:
        vars(self).update(_label=label, _values=dict(values), _added=frozenset(added))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._values:
            raise ModelError(f"{self._label}.{name} does not exist. {suggest(name, self._values)}")
        return self._values[name]

    def __setattr__(self, name: str, value: Any) -> None:
        raise ModelError(
            f"{self._label}.{name} cannot be assigned to. Use a variable of your own, and return "
            "new state variables in a dict."
        )

    __getitem__, __setitem__ = __getattr__, __setattr__

    def __repr__(self) -> str:
        return f"the whole of {self._label} ({', '.join(self._values)})"

    def replace(self, **values: Value) -> "Names":
        """Copy with some quantities changed, to hand to another rule."""
        # Another rule may have parameters that this one lacks, but it reads the same trial.
        for name in values if self._label == "trial" else ():
            getattr(self, name)
        added = self._added | (values.keys() - self._values.keys())
        return Names(self._label, self._values | values, added)


def placeholders(label: str, op: str, names: Iterable[str]) -> Names:
    """Make a namespace of placeholders."""
    return Names(label, {name: leaf(op, name) for name in names})


def reads_the_choice(roots: Iterable[Expr]) -> bool:
    """Tell whether any of the roots needs to know which option was chosen."""
    return any(x == ("trial", "chosen") or x[0] == "chosen_variable" for x in leaves(roots))


def _reader(op: str, kind: str) -> Callable[..., Expr]:
    def read(*labels: str | int) -> Expr:
        if len(labels) != 1 + (kind == "has") or not all(isinstance(x, str | int) for x in labels):
            example = '"valence", "gain"' if kind == "has" else '"name"'
            raise ModelError(f"trial.{kind} takes plain text, as in trial.{kind}({example}).")
        return leaf(op, (kind, *map(str, labels)))

    return read


POSITION = leaf("trait", ("position",))


def _by_position(*values: Value) -> Expr:
    return as_expr(sum(where(place == POSITION, value, 0) for place, value in enumerate(values)))


BEFORE_CHOICE = Names(
    "trial",
    {
        name: leaf("trial", name)
        for name in ("n_options", "n_offered", "offered", "in_state", "stage")
    }
    | {name: leaf("trait", (name,)) for name in ("action_index", "state_index", "option_stage")}
    | {name: _reader("trait", name) for name in ("action", "state", "option_column")}
    | {name: _reader("fact", name) for name in ("column", "has")}
    | {
        "position": POSITION,
        "by_position": _by_position,
        "usual_state": leaf("trait", ("usual_state",)),
    }
    | {name: leaf("fact", (name,)) for name in ("n_states", "count", "reward_scale")},
)
_OUTCOME = ("chosen", "reward", "feedback", "shown", "outcome", "gain")
AFTER_CHOICE = Names(
    "trial",
    BEFORE_CHOICE._values
    | {name: leaf("trial", name) for name in _OUTCOME}
    | {"loss": leaf("trial", "gain") - leaf("trial", "reward")},
)
