"""The built-in choice rules, by name."""

from bayesrl.modeling.choice import VALUE, ChoiceRule
from bayesrl.modeling.maths import log
from bayesrl.modeling.parameters import Parameter
from bayesrl.modeling.timed_rules import ddm, lba
from bayesrl.modeling.trial import placeholders

_C = Parameter("c", 0, 5, "choice consistency; 0 is random")
_LAPSE = Parameter("lapse", 0, 1, "share of random choices")
_P = placeholders("p", "parameter", ["c", "beta", "lapse", "epsilon"])
_CONSISTENT = (3**_P.c - 1) * VALUE

CHOICE_RULES = {
    rule.name: rule
    for rule in (
        ChoiceRule("softmax", "softmax with θ = 3^c − 1", (_C,), _CONSISTENT),
        ChoiceRule(
            "softmax_beta",
            "softmax with θ = beta",
            (Parameter("beta", 0, 50, "inverse temperature"),),
            _P.beta * VALUE,
        ),
        ChoiceRule(
            "softmax_lapse",
            "softmax with θ = 3^c − 1, and random lapses",
            (_C, _LAPSE),
            _CONSISTENT,
            _P.lapse,
        ),
        ChoiceRule("softmax_plain", "softmax with θ = 1"),
        ChoiceRule(
            "softmax_plain_lapse",
            "softmax with θ = 1, and random lapses",
            (_LAPSE,),
            lapse=_P.lapse,
        ),
        ChoiceRule(
            "matching_lapse",
            "probabilities in proportion to the values, and random lapses",
            (_LAPSE,),
            log(VALUE),
            _P.lapse,
        ),
        ChoiceRule(
            "epsilon_greedy",
            "the highest value, or with probability epsilon any offered option",
            (Parameter("epsilon", 0, 1, "share of random choices"),),
            lapse=_P.epsilon,
            greedy=True,
        ),
        ChoiceRule("greedy", "always the highest value, ties split evenly", greedy=True),
        ddm,
        lba,
    )
}
