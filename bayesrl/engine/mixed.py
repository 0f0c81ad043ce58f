"""The likelihood of a mixture, from those of its components.

A point holds every component's parameters, and their weights. A subject's likelihood is the
weighted sum of the components', so their own component is summed out. A point is *assigned* once it
gives all the weight to one component. Whatever follows a subject trial by trial takes assigned
points.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from scipy.special import log_softmax, logsumexp

from bayesrl.data.trials import Trials
from bayesrl.engine.calls import BoundLoop
from bayesrl.engine.likelihood import Likelihood, resolve
from bayesrl.engine.machine_code import SIGNATURE, MachineCode
from bayesrl.engine.trial_loop import LANES, TrialLoop
from bayesrl.engine.vector_maths import F64, I32, I64, VectorMaths
from bayesrl.modeling.expression import Expr, leaf, leaves
from bayesrl.modeling.mixture import AnyModel, Mixture

type AnyLikelihood = Likelihood | MixedLikelihood


def likelihood_of(
    trials: Trials,
    model: AnyModel,
    links: Mapping[str, Expr] | None = None,
    covariates: np.ndarray | None = None,
) -> AnyLikelihood:
    """Make a model or a mixture ready to run; the arguments are those of `Likelihood`."""
    if isinstance(model, Mixture):
        return MixedLikelihood(trials, model, links, covariates)
    return Likelihood(trials, model, links, covariates)


def draw_components(log_chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw by ``log_chances[..., component]``; give 0 for the one drawn, and -inf for the rest."""
    drawn = (log_chances + rng.gumbel(size=log_chances.shape)).argmax(axis=-1, keepdims=True)
    return np.where(drawn == np.arange(log_chances.shape[-1]), 0.0, -np.inf)


class MixedLikelihood:
    """Does for a mixture what `Likelihood` does for one model.

    With ``links``, the weights' inputs are their logarithms.

    Attributes
    ----------
    parts : list of Likelihood
        Each component's, which reads its own inputs of the same points.
    weights : list of int
        The inputs that hold the weights.
    """

    def __init__(
        self,
        trials: Trials,
        model: Mixture,
        links: Mapping[str, Expr] | None = None,
        covariates: np.ndarray | None = None,
    ) -> None:
        self.trials, self.model, self.logged = trials, resolve(model, trials), links is not None
        links = links or {p.name: leaf("input", i) for i, p in enumerate(self.model.free)}
        origins, self.parts = self.model.origins, []
        for part in self.model.components:
            own = [name for name in links if name in origins and origins[name].model is part]
            renamed = {origins[name].parameter.name: links[name] for name in own}
            self.parts.append(Likelihood(trials, part, renamed, covariates))
        self.weights = [_inputs(leaves([links[p.name]]))[0] for p in model.shares]
        self.times = self.parts[0].times
        self._held: list[Any] = []

    def log_shares(self, points: np.ndarray) -> np.ndarray:
        """Give [..., component] for ``points[..., input]``."""
        weights = points[..., self.weights]
        with np.errstate(divide="ignore"):
            return log_softmax(weights if self.logged else np.log(weights), axis=-1)

    def joint(self, points: np.ndarray, cores: int | None = None) -> np.ndarray:
        """Give [subject, point, component]: the log probability of it and of their choices."""
        totals = np.stack([part.totals(points, cores) for part in self.parts], axis=-1)
        return totals + self.log_shares(points)

    def totals(self, points: np.ndarray, cores: int | None = None) -> np.ndarray:
        """Give each subject's log-likelihood at their own ``points[subject, point, input]``."""
        return logsumexp(self.joint(points, cores), axis=-1)

    def assigned(
        self, points: np.ndarray, log_chances: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Copy points, each with a component drawn by ``log_chances[..., component]``."""
        drawn, points = draw_components(log_chances, rng), points.copy()
        points[..., self.weights] = drawn if self.logged else np.exp(drawn)
        return points

    def pointwise(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give each choice's log probability given the earlier ones, [trial, point]."""
        running = np.cumsum([part.pointwise(subject, points) for part in self.parts], axis=1)
        whole = np.logaddexp.reduce(running + self.log_shares(points).T[:, None], axis=0)
        with np.errstate(invalid="ignore"):
            return np.diff(whole, axis=0, prepend=0)

    def by_component(
        self, points: np.ndarray, work: Callable[[int, np.ndarray], Sequence[np.ndarray]]
    ) -> list[np.ndarray]:
        """Join the arrays [..., point] that each component gives for the indices of its points."""
        component = points[:, self.weights].argmax(axis=1)
        found = [work(k, np.flatnonzero(component == k)) for k in np.unique(component).tolist()]
        order = np.argsort(np.argsort(component, kind="stable"))
        return [np.concatenate(arrays, axis=-1)[..., order] for arrays in zip(*found, strict=True)]

    def latents(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give the latents of each point's own component."""
        return self.by_component(points, lambda k, i: [self.parts[k].latents(subject, points[i])])[
            0
        ]

    def drawn_choices(
        self, subject: int, points: np.ndarray, rng: np.random.Generator
    ) -> Sequence[np.ndarray]:
        """Let each point's own component make the choices after the real history."""
        return self.by_component(
            points, lambda k, i: self.parts[k].drawn_choices(subject, points[i], rng)
        )

    def drawn_times(
        self,
        subject: int,
        points: np.ndarray,
        choice: np.ndarray,
        shares: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Let each point's own component give those choices their times."""

        def draw(k: int, i: np.ndarray) -> list[np.ndarray]:
            return [
                self.parts[k].drawn_times(subject, points[i], choice[:, i], shares[..., i], rng)
            ]

        return self.by_component(points, draw)[0]

    def bind(self, loop: type[TrialLoop]) -> BoundLoop:
        """Compile a loop that sums the components' totals. It lasts as long as this object does.

        After the log-likelihood, it writes the ratio of each component's likelihood to the whole.
        """
        assert self.logged
        trials, bound = self.trials, [part.bind(loop) for part in self.parts]
        # A component that has no parameter is scored once, and looked up.
        constant = [not _inputs(part.program.leaves) for part in self.parts]
        nothing = np.zeros((trials.n_subjects, 1, 1))
        known = np.zeros((len(trials), len(bound)))
        for k in np.flatnonzero(constant):
            known[:, k] = self.parts[k].totals(nothing)[trials.subject_index, 0]

        def write(b: ir.IRBuilder, arguments: Sequence[Any]) -> None:
            n_trials, codes, _, reals, _, inputs, out, stride = arguments
            m, terms = VectorMaths(b, LANES), []

            def at(address: Any, kind: Any, index: int = 0) -> Any:
                return b.gep(b.inttoptr(address, kind.as_pointer()), [I64(index)])

            row, total = b.sext(b.load(at(codes, I32)), I64), m.array(1)
            for k, own in enumerate(bound):
                if constant[k]:
                    terms.append(m.vector(b.load(at(reals, F64, k))))
                    continue
                arrays = [
                    I64(x.ctypes.data) for x in (own.codes, own.offers, own.reals, own.settings)
                ]
                for i, rows in ((0, own.codes), (2, own.reals)):
                    arrays[i] = b.add(arrays[i], b.mul(row, I64(rows[0].nbytes)))
                function = b.inttoptr(I64(own.address), SIGNATURE.as_pointer())
                b.call(function, [n_trials, *arrays, inputs, b.ptrtoint(total, I64), stride])
                terms.append(b.load(total))
            weights = [b.load(at(inputs, m.type, i), align=8) for i in self.weights]
            joint = list(map(m.add, terms, weights))
            whole = m.sub(_log_sum(m, joint), _log_sum(m, weights))
            for i, value in enumerate([whole, *(m.exp(m.sub(term, whole)) for term in terms)]):
                b.store(value, at(out, m.type, i), align=8)

        code = MachineCode(write)
        self._held += [code, bound]
        rows = np.arange(len(trials), dtype=np.int32)[:, None].copy()
        return bound[0]._replace(address=code.address, codes=rows, reals=known)


def _inputs(placeholders: set[tuple[str, Any]]) -> list[int]:
    return [key for op, key in placeholders if op == "input"]


def _log_sum(m: VectorMaths, terms: list[Any]) -> Any:
    top = reduce(m.maximum, terms)
    weights = (m.exp_of_negative(m.sub(term, top)) for term in terms)
    return m.add(top, m.log_of_normal(reduce(m.add, weights)))
