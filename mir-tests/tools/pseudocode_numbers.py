"""The values of the pseudocode language: integers of any width, and floats with exact rational magnitudes."""

import math
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

FRACTION_BITS = {16: 10, 32: 23, 64: 52}
# The quiet bit of a NaN whose payload is aligned as in an f64.
QUIET_BIT = 1 << 51
ZERO = Fraction(0)


class Rounding(IntEnum):
    """A rounding mode, with its value in the MODE register."""

    NEAREST_EVEN = 0
    TOWARD_POSITIVE = 1
    TOWARD_NEGATIVE = 2
    TOWARD_ZERO = 3


class Integer(NamedTuple):
    # Negative only if `is_signed`.
    value: int
    width: int
    is_signed: bool = False


class Float(NamedTuple):
    """A float of the `width`-bit format. Its magnitude is exact, so it need not be representable in that format."""

    width: int
    is_negative: bool
    # None for an infinity or a NaN.
    magnitude: Fraction | None
    # Nonzero only for a NaN. It is aligned as in an f64.
    payload: int = 0

    @property
    def is_nan(self) -> bool:
        return self.payload != 0

    @property
    def is_infinite(self) -> bool:
        return self.magnitude is None and not self.payload

    @property
    def is_zero(self) -> bool:
        return self.magnitude is not None and not self.magnitude


def make_mask(width: int) -> int:
    return (1 << width) - 1


def wrap_integer(value: int, width: int, is_signed: bool = False) -> Integer:
    """Returns `value` modulo 2**`width`."""
    value &= (1 << width) - 1
    return Integer(value - (1 << width) if is_signed and value >> (width - 1) else value, width, is_signed)


def make_nan(width: int) -> Float:
    return Float(width, False, None, QUIET_BIT)


def get_bias(width: int) -> int:
    return make_mask(width - FRACTION_BITS[width] - 2)


def scale_fraction(number: Fraction | int, exponent: int) -> Fraction:
    """Returns `number` * 2**`exponent`."""
    return Fraction(number.numerator << max(exponent, 0), number.denominator << max(-exponent, 0))


def compute_exponent(magnitude: Fraction) -> int:
    """Returns the floor of the binary logarithm of the positive `magnitude`."""
    numerator, denominator = magnitude.numerator, magnitude.denominator
    estimate = numerator.bit_length() - denominator.bit_length()
    return estimate - (numerator << max(-estimate, 0) < denominator << max(estimate, 0))


def decode_float(bits: int, width: int) -> Float:
    """Returns the float that the low `width` bits of `bits` encode."""
    fraction_bits, bias, is_negative = FRACTION_BITS[width], get_bias(width), bool(bits >> (width - 1) & 1)
    exponent, fraction = divmod(bits & make_mask(width - 1), 1 << fraction_bits)
    if exponent == 2 * bias + 1:
        return Float(width, is_negative, None, fraction << (52 - fraction_bits))
    significand = fraction | (exponent > 0) << fraction_bits
    return Float(width, is_negative, scale_fraction(significand, max(exponent, 1) - bias - fraction_bits))


def encode_float(number: Float, rounding: Rounding = Rounding.NEAREST_EVEN) -> int:
    """Rounds `number` to its format and returns the encoding."""
    fraction_bits, bias = FRACTION_BITS[number.width], get_bias(number.width)
    sign, infinity = number.is_negative << (number.width - 1), (2 * bias + 1) << fraction_bits
    if number.magnitude is None:
        return sign | infinity | number.payload >> (52 - fraction_bits)
    if not number.magnitude:
        return sign
    exponent = max(compute_exponent(number.magnitude), 1 - bias)
    shift = fraction_bits - exponent
    divisor = number.magnitude.denominator << max(-shift, 0)
    significand, remainder = divmod(number.magnitude.numerator << max(shift, 0), divisor)
    if rounding == Rounding.NEAREST_EVEN:
        significand += 2 * remainder + (significand & 1) > divisor
        limit = infinity
    elif rounding == (Rounding.TOWARD_NEGATIVE if number.is_negative else Rounding.TOWARD_POSITIVE):
        significand += remainder > 0
        limit = infinity
    else:
        limit = infinity - 1
    # The leading bit of the significand increments the exponent field.
    return sign | min(((exponent + bias - 1) << fraction_bits) + significand, limit)


def round_float(number: Float, rounding: Rounding) -> Float:
    return decode_float(encode_float(number, rounding), number.width)


def convert_float(number: Float, width: int, rounding: Rounding) -> Float:
    """Rounds `number` to the `width`-bit format. A signaling NaN stays signaling if its payload fits."""
    converted = round_float(number._replace(width=width), rounding)
    return make_nan(width) if number.is_nan and not converted.is_nan else converted


def get_bits(number: Integer | Float, rounding: Rounding) -> int:
    """Returns the bit pattern of `number`, as a non-negative integer."""
    return number.value & (1 << number.width) - 1 if isinstance(number, Integer) else encode_float(number, rounding)


def get_signed_value(number: Float) -> Fraction | float:
    """Returns the value of `number`, which is a Python float only for an infinity or a NaN."""
    magnitude = (math.nan if number.is_nan else math.inf) if number.magnitude is None else number.magnitude
    return -magnitude if number.is_negative else magnitude


def negate_float(number: Float) -> Float:
    return Float(number.width, not number.is_negative, number.magnitude, number.payload)


def add_floats(left: Float, right: Float, rounding: Rounding) -> Float:
    """Returns the exact sum. `rounding` determines only the sign of a zero."""
    width, has_equal_signs = max(left.width, right.width), left.is_negative == right.is_negative
    if left.is_nan or right.is_nan or (left.is_infinite and right.is_infinite and not has_equal_signs):
        return make_nan(width)
    if left.magnitude is None or right.magnitude is None:
        return Float(width, (left if left.is_infinite else right).is_negative, None)
    if has_equal_signs:
        return Float(width, left.is_negative, left.magnitude + right.magnitude)
    if difference := left.magnitude - right.magnitude:
        return Float(width, (left if difference > 0 else right).is_negative, abs(difference))
    return Float(width, rounding == Rounding.TOWARD_NEGATIVE, ZERO)


def multiply_floats(left: Float, right: Float) -> Float:
    """Returns the exact product."""
    width, is_negative = max(left.width, right.width), left.is_negative != right.is_negative
    if left.magnitude is not None and right.magnitude is not None:
        return Float(width, is_negative, left.magnitude * right.magnitude)
    is_invalid = left.is_nan or right.is_nan or left.is_zero or right.is_zero
    return make_nan(width) if is_invalid else Float(width, is_negative, None)


def compute_reciprocal(number: Float) -> Float:
    if number.magnitude is None:
        return number if number.is_nan else number._replace(magnitude=ZERO)
    return number._replace(magnitude=1 / number.magnitude if number.magnitude else None)


def is_denormal(number: Float) -> bool:
    return (
        number.magnitude is not None
        and not number.is_zero
        and compute_exponent(number.magnitude) <= -get_bias(number.width)
    )
