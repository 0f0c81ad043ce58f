"""Tables for costly arithmetic that reads only the parameters and a few columns of the trials.

A power of the reward, or a parameter that depends on a condition, takes few values in a session.
The loop works each out once, before the first trial.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials
from bayesrl.engine.dimensions import ENTRY, EXAMPLE, N_ENTRIES, N_TABLE_CODES
from bayesrl.engine.program import Program, is_constant
from bayesrl.modeling.expression import REDUCTIONS, Expr, Leaf, evaluate, leaf, nodes

# Anything else takes no longer to work out than to look up.
_COSTLY = ("exp", "log", "pow", "ndtr", "mills", "sqrt", "div")
# With more entries than this for each trial, a table of fewer columns may save more.
_MOST_ENTRIES_A_TRIAL = 0.75
# Tables live on a thread's stack, at 64 bytes a number.
_MOST_NUMBERS = 4096
# Sizes are powers of two from this, so that similar data share a compiled loop.
_SMALLEST_SIZE = 32


def tabulate(
    program: Program, trials: Trials, columns: Mapping[Leaf, np.ndarray]
) -> tuple[Program, tuple[int, ...], list[np.ndarray]]:
    """Move into tables the costly steps whose columns repeat their values within subjects.

    ``columns`` has each trial's value of the placeholders that the data fix. Gives the program with
    ``entry`` placeholders for those steps, each table's room for entries, and its columns of codes.
    """

    @cache
    def index(read: frozenset[Leaf]) -> tuple[int, np.ndarray] | None:
        return _index(trials, [columns[key] for key in read])

    costly, room = _costly_steps(program, columns), _MOST_NUMBERS
    tables: dict[frozenset[Leaf], list[Expr]] = {}
    sizes, codes = {}, {}
    needed = set(program.expressions)
    # From the results back, so that the largest step that suits a table is the one kept.
    for step in reversed(nodes(program.expressions)):
        if step not in needed:
            continue
        if (read := costly.get(step)) and (found := index(read)) and found[0] <= room:
            tables.setdefault(read, []).append(step)
            sizes[read], codes[read] = found
            room -= sizes[read]
        else:
            needed.update(step.args)
    entries = {
        step: leaf("entry", (table, i))
        for table, steps in enumerate(tables.values())
        for i, step in enumerate(steps)
    }
    shorter = evaluate(program.expressions, lambda x: x, lambda op, *args: Expr(op, args), entries)
    program = replace(program.with_expressions(shorter), tables=list(tables.values()))
    return program, tuple(sizes.values()), list(codes.values())


def _costly_steps(
    program: Program, columns: Mapping[Leaf, np.ndarray]
) -> dict[Expr, frozenset[Leaf]]:
    """Find the steps that read only constants and columns, at some cost, and which columns."""
    reads: dict[Expr, frozenset[Leaf]] = {}
    costly = {}
    for step in nodes(program.expressions):
        if is_constant(step):
            reads[step] = frozenset()
        elif (step.op, step.key) in columns:
            reads[step] = frozenset([(step.op, step.key)])
        elif step.args and step.op not in REDUCTIONS and all(arg in reads for arg in step.args):
            reads[step] = frozenset().union(*(reads[arg] for arg in step.args))
            if reads[step] and (step.op in _COSTLY or any(arg in costly for arg in step.args)):
                costly[step] = reads[step]
    return costly


def _index(trials: Trials, columns: list[np.ndarray]) -> tuple[int, np.ndarray] | None:
    """Give the size and codes of a table for these columns, unless their values seldom repeat."""
    key = trials.subject_index
    for column in columns:
        value, values = pd.factorize(column)
        key = pd.factorize(key * len(values) + value)[0]
    # Keys are numbered as they first appear, so each subject's follow on from one another.
    examples = np.flatnonzero(np.diff(np.maximum.accumulate(key), prepend=-1))
    if len(examples) > _MOST_ENTRIES_A_TRIAL * len(trials):
        return None
    start = trials.bounds[trials.subject_index]
    codes = np.zeros((len(trials), N_TABLE_CODES), np.int32)
    codes[:, ENTRY] = key - key[start]
    codes[start[examples] + codes[examples, ENTRY], EXAMPLE] = examples - start[examples]
    codes[:, N_ENTRIES] = np.bincount(trials.subject_index[examples])[trials.subject_index]
    return max(_SMALLEST_SIZE, 1 << int(codes[:, ENTRY].max()).bit_length()), codes
