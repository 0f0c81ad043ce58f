"""Arithmetic on several doubles at once, as LLVM instructions.

libm's exp, log and erfc take one number at a time, so they are written out here as polynomials.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from scipy.special import erfcx, exprel

F32, F64, I32, I64 = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)

# ln 2 in two parts; the first ends in zero bits, so its product with an exponent is exact.
_LN2_PARTS = (0.693145751953125, 1.4286068203094173e-06)
_TAIL_CENTRE = 4.0


@cache
def _short_exp_polynomial(terms: int) -> list[float]:
    """Fit exp(r) for |r| ≤ ln(2) / 2, exactly at 0."""
    series = np.polynomial.Chebyshev.interpolate(exprel, terms - 2, [-0.35, 0.35])
    return [1.0, *series.convert(kind=np.polynomial.Polynomial).coef]


@cache
def _tail_polynomial() -> list[float]:
    """Fit (x + 4) exp(x²/2) Phi(-x), which is smooth in t = (x - 4) / (x + 4), for x ≥ 0."""

    def scaled_tail(t: np.ndarray) -> np.ndarray:
        x = _TAIL_CENTRE * (1 + t) / (1 - t)
        return (x + _TAIL_CENTRE) * erfcx(x / math.sqrt(2)) / 2

    series = np.polynomial.Chebyshev.interpolate(scaled_tail, 23)
    return list(np.polynomial.chebyshev.cheb2poly(series.coef))


@lru_cache(maxsize=1024)
def _constant(kind: ir.VectorType, number: str) -> ir.Constant:
    """Spread a number, given in hexadecimal. Reusing it spares llvmlite writing it out again."""
    return ir.Constant(kind, [float.fromhex(number)] * kind.count)


class VectorMaths:
    """Emits each recorded operation for vectors of ``width`` doubles."""

    number, integer, mantissa_bits, highest_exponent = F64, I64, 52, 1022

    def __init__(self, builder: ir.IRBuilder, width: int) -> None:
        self.b, self.width = builder, width
        self.type = ir.VectorType(self.number, width)
        self._integers = ir.VectorType(self.integer, width)

    def variable(self, x: Any) -> Any:
        """Make a place for a vector that loops and branches change, starting at ``x``."""
        return cgutils.alloca_once_value(self.b, self.vector(x))

    def array(self, size: int) -> Any:
        """Make room on the stack for some vectors, and point to the first."""
        # Numba's alloca_once would fill it with zeros, an instruction for each.
        with self.b.goto_entry_block():
            room = self.b.alloca(ir.ArrayType(self.type, size))
        return self.b.gep(room, [I32(0), I32(0)])

    def convert(self, x: Any) -> Any:
        """Bring a vector of either precision to this one."""
        if x.type == self.type:
            return x
        return (self.b.fpext if self.number == F64 else self.b.fptrunc)(x, self.type)

    def vector(self, x: Any) -> Any:
        """Spread a Python number or a scalar over the lanes; a vector passes through."""
        if not isinstance(x, ir.Value):
            return _constant(self.type, float(x).hex())
        if x.type == self.type:
            return x
        if x.type != F64:
            x = self.b.uitofp(x, F64)
        first = self.b.insert_element(self.vector(0), x, I32(0))
        return self.b.shuffle_vector(
            first, first, ir.Constant(ir.VectorType(I32, self.width), None)
        )

    def operate(self, op: str, *args: Any) -> Any:
        """Emit a recorded operation by its name."""
        if op in ("lt", "le", "eq"):
            return self.select(
                self.test(args[0], {"lt": "<", "le": "<=", "eq": "=="}[op], args[1]), 1, 0
            )
        if op == "where":
            return self.select(self.test(args[0], "==", 0), args[2], args[1])
        return getattr(self, op)(*args)

    def test(self, a: Any, relation: str, b: Any) -> Any:
        """Compare lane by lane; NaN fails every test."""
        return self.b.fcmp_ordered(relation, self.vector(a), self.vector(b))

    def select(self, mask: Any, a: Any, b: Any) -> Any:
        """Take ``a`` where a test passed, otherwise ``b``."""
        return self.b.select(mask, self.vector(a), self.vector(b))

    def add(self, a: Any, b: Any) -> Any:
        """Add."""
        return self.b.fadd(self.vector(a), self.vector(b), flags=["contract"])

    def sub(self, a: Any, b: Any) -> Any:
        """Subtract. Never fused with a product, so that equal values differ by exactly zero."""
        return self.b.fsub(self.vector(a), self.vector(b))

    def mul(self, a: Any, b: Any) -> Any:
        """Multiply."""
        return self.b.fmul(self.vector(a), self.vector(b), flags=["contract"])

    def div(self, a: Any, b: Any) -> Any:
        """Divide."""
        return self.b.fdiv(self.vector(a), self.vector(b))

    def maximum(self, a: Any, b: Any) -> Any:
        """Take the larger, or ``b`` if either is NaN."""
        return self.select(self.test(a, ">", b), a, b)

    def abs(self, x: Any) -> Any:
        """Drop the sign."""
        return self._builtin("fabs", x)

    def sqrt(self, x: Any) -> Any:
        """Take the square root."""
        return self._builtin("sqrt", x)

    def exp_of_negative(self, x: Any) -> Any:
        """Take exp(x) for x ≤ 0 to 13 digits, where it only adds to 1; it stops at 1e-304."""
        return self._exp(self.maximum(-700, x), [math.log(2)], _short_exp_polynomial(10))

    def exp(self, x: Any) -> Any:
        """Take exp(x); results below 1e-307 become 0."""
        # 13 Taylor terms reach full precision.
        result = self._exp(x, _LN2_PARTS, [1 / math.factorial(n) for n in range(13)])
        result = self.select(self.test(x, "<", -708), 0, result)
        return self.select(self.test(x, ">", 709), math.inf, result)

    def _exp(self, x: Any, ln2: Sequence[float], series: Sequence[float]) -> Any:
        # exp(x) = 2^k exp(r), with |r| ≤ ln(2) / 2.
        # Adding this rounds to an integer, which lands in the low bits as a biased exponent.
        rounder = 1.5 * 2.0**self.mantissa_bits + self.highest_exponent + 1
        rounded = self.add(self.mul(x, 1 / math.log(2)), rounder)
        k, r = self.sub(rounded, rounder), x
        for part in ln2:
            r = self.add(self.mul(k, -part), r)
        power = self.b.shl(self._bits(rounded), self._integer(self.mantissa_bits))
        return self.mul(self._polynomial(series, r), self.b.bitcast(power, self.type))

    def log(self, x: Any) -> Any:
        """Take the natural logarithm."""
        subnormal = self.test(x, "<", 1e-300)
        scaled = self.mul(x, self.select(subnormal, 2.0**64, 1))
        result = self._log(scaled, self.select(subnormal, 64, 0))
        result = self.select(self.test(x, "<", math.inf), result, x)
        outside = self.select(self.test(x, "==", 0), -math.inf, math.nan)
        return self.select(self.test(x, ">", 0), result, outside)

    def log_of_normal(self, x: Any) -> Any:
        """Take the logarithm of NaN or of a finite number above 1e-308."""
        return self.add(self.mul(x, 0), self._log(x, 0))

    def _log(self, x: Any, doublings: Any) -> Any:
        b, bits = self.b, self._bits(x)
        # x = 2^k m, with m between √½ and √2, and log m = 2 atanh((m - 1) / (m + 1)).
        k = b.ashr(b.sub(bits, self._bits(self.vector(math.sqrt(0.5)))), self._integer(52))
        m = b.bitcast(b.sub(bits, b.shl(k, self._integer(52))), self.type)
        s = self.div(self.sub(m, 1), self.add(m, 1))
        series = self._polynomial([2 / (2 * n + 1) for n in range(10)], self.mul(s, s))
        small_k = b.trunc(k, ir.VectorType(I32, self.width))
        exponent = self.sub(b.sitofp(small_k, self.type), doublings)
        return self.add(self.mul(exponent, math.log(2)), self.mul(s, series))

    def pow(self, x: Any, y: Any) -> Any:
        """Raise to a power. Only a small whole-number constant suits a negative base."""
        power = y.constant[0].constant if isinstance(y, ir.Constant) else None
        if power is not None and power.is_integer() and abs(power) <= 16:
            result = self.vector(1)
            for _ in range(int(abs(power))):
                result = self.mul(result, x)
            return result if power >= 0 else self.div(1, result)
        return self.select(self.test(y, "==", 0), 1, self.exp(self.mul(y, self.log(x))))

    def ndtr(self, z: Any) -> Any:
        """Apply the standard normal distribution function."""
        x = self.abs(z)
        tail = self.mul(self._scaled_tail(x), self.exp(self.mul(self.mul(x, x), -0.5)))
        return self.select(self.test(z, "<", 0), tail, self.sub(1, tail))

    def mills(self, x: Any) -> Any:
        """Give Mills's ratio of the normal tail to the normal density, for x ≥ 0."""
        return self.mul(self._scaled_tail(x), math.sqrt(2 * math.pi))

    def _scaled_tail(self, x: Any) -> Any:
        inverse = self.div(1, self.add(x, _TAIL_CENTRE))
        t = self.add(self.mul(inverse, -2 * _TAIL_CENTRE), 1)
        return self.mul(self._polynomial(_tail_polynomial(), t), inverse)

    def _polynomial(self, coefficients: Sequence[float], x: Any) -> Any:
        """Pair terms up (Estrin's scheme): Horner's one long chain would leave the CPU waiting."""
        terms: list[Any] = list(coefficients)
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            terms = [self.add(self.mul(b, x), a) for a, b in pairs] + terms[len(terms) // 2 * 2 :]
            x = self.mul(x, x)
        return terms[0]

    def _bits(self, x: Any) -> Any:
        return self.b.bitcast(x, self._integers)

    def _integer(self, n: int) -> Any:
        return ir.Constant(self._integers, [n] * self.width)

    def _builtin(self, name: str, x: Any) -> Any:
        signature = ir.FunctionType(self.type, [self.type])
        full_name = f"llvm.{name}.v{self.width}{self.number.intrinsic_name}"
        return self.b.call(cgutils.get_or_insert_function(self.b.module, signature, full_name), [x])


class RoughMaths(VectorMaths):
    """The same in single precision, for a softmax's weights: no log, power or Φ.

    A register holds twice as many of these numbers, and their exp needs half the terms.
    """

    number, integer, mantissa_bits, highest_exponent = F32, I32, 23, 126

    def exp_of_negative(self, x: Any) -> Any:
        """Take exp(x) for x ≤ 0 to 7 digits, where it only adds to 1; it stops at 4e-18."""
        return self._exp(self.maximum(-40, x), [math.log(2)], _short_exp_polynomial(6))

    def _polynomial(self, coefficients: Sequence[float], x: Any) -> Any:
        """Follow Horner's scheme: the powers of a small x would be subnormal, which is slow."""
        result = self.vector(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            result = self.add(self.mul(result, x), coefficient)
        return result
