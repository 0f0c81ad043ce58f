"""From formulas to priors: what subjects and the group have, and how they are tied."""

from bayesrl.inference.hierarchy.builder import build_hierarchy, describe_hierarchy
from bayesrl.inference.hierarchy.design import Design
from bayesrl.inference.hierarchy.formulas import Structure, Term
from bayesrl.inference.hierarchy.terms import Draws, Hierarchy

__all__ = ["Design", "Draws", "Hierarchy", "Structure", "Term"]
__all__ += ["build_hierarchy", "describe_hierarchy"]
