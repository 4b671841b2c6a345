"""The functions and constants that the pseudocode uses and that the manuals describe only in prose, or not at all."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from pseudocode_numbers import (
    FRACTION_BITS,
    QUIET_BIT,
    Float,
    Integer,
    Rounding,
    add_floats,
    compute_exponent,
    convert_float,
    encode_float,
    get_signed_value,
    make_mask,
    make_nan,
    multiply_floats,
    negate_float,
    round_float,
    scale_fraction,
    wrap_integer,
)

# Takes the rounding mode, then the arguments.
Builtin = Callable[..., Integer | Float]

# Scaling any nonzero f64 by 2 to this power overflows, and scaling it by the reciprocal underflows.
MAX_SCALE_EXPONENT = 2200

CONSTANTS: dict[str, Integer | Float] = {
    "INF": Float(64, False, None),
    "NAN": make_nan(64),
    "ROUND_NEAREST_EVEN": Integer(Rounding.NEAREST_EVEN, 2),
    "ROUND_TOWARD_ZERO": Integer(Rounding.TOWARD_ZERO, 2),
    **{f"UNDERFLOW_F{width}": Float(width, False, Fraction(1, 1 << MAX_SCALE_EXPONENT)) for width in (32, 64)},
    **{f"OVERFLOW_F{width}": Float(width, False, Fraction(1 << MAX_SCALE_EXPONENT)) for width in (32, 64)},
}


def make_boolean(condition: bool) -> Integer:
    return Integer(int(condition), 1)


def scale_float(number: Float, exponent: int) -> Float:
    """Returns `number` * 2**`exponent` without rounding."""
    if number.magnitude is None:
        return number
    exponent = max(-MAX_SCALE_EXPONENT, min(exponent, MAX_SCALE_EXPONENT))
    return number._replace(magnitude=scale_fraction(number.magnitude, exponent))


def truncate_float(number: Float) -> Float:
    return number if number.magnitude is None else number._replace(magnitude=Fraction(math.floor(number.magnitude)))


def floor_float(number: Float) -> Float:
    if number.magnitude is None or not number.is_negative:
        return truncate_float(number)
    return number._replace(magnitude=Fraction(math.ceil(number.magnitude)))


def get_mantissa(number: Float) -> Float:
    """Returns `number` scaled to a magnitude in [0.5, 1), or a zero unchanged."""
    return scale_float(number, -compute_exponent(number.magnitude) - 1) if number.magnitude else number


def get_exponent_field(number: Float) -> Integer:
    return Integer((encode_float(number) & make_mask(number.width - 1)) >> FRACTION_BITS[number.width], 32, True)


def extend_from_bit(number: Integer, bit_count: int) -> Integer:
    """Sign-extends the low `bit_count` bits of `number`."""
    value = wrap_integer(number.value, min(bit_count, number.width), True).value if bit_count else 0
    return Integer(value, number.width, True)


def convert_number(letter: str, width: int, rounding: Rounding, number: Integer | Float) -> Integer | Float:
    """Converts `number` to the type with `letter` and `width`. An integer result saturates, and is 0 for a NaN."""
    if letter == "f":
        if isinstance(number, Integer):
            number = Float(width, number.value < 0, Fraction(abs(number.value)))
        return make_nan(width) if number.is_nan else convert_float(number, width, rounding)
    if isinstance(number, Float) and number.is_nan:
        return Integer(0, width, letter == "i")
    value = number.value if isinstance(number, Integer) else get_signed_value(number)
    min_value = -(1 << (width - 1)) if letter == "i" else 0
    return Integer(int(max(min_value, min(value, min_value + make_mask(width)))), width, letter == "i")


BUILTINS: dict[str, Builtin] = {
    "abs": lambda _, number: number._replace(is_negative=False),
    "cvtToQuietNAN": lambda _, number: number._replace(payload=number.payload | QUIET_BIT),
    "exponent": lambda _, number: get_exponent_field(number),
    "floor": lambda _, number: floor_float(number),
    "fma": lambda rounding, a, b, c: round_float(add_floats(multiply_floats(a, b), c, rounding), rounding),
    "fract": lambda rounding, number: add_floats(number, negate_float(floor_float(number)), rounding),
    "isEven": lambda _, number: make_boolean(number.magnitude is not None and number.magnitude % 2 == 0),
    "isNAN": lambda _, number: make_boolean(number.is_nan),
    "isQuietNAN": lambda _, number: make_boolean(number.payload >= QUIET_BIT),
    "isSignalNAN": lambda _, number: make_boolean(0 < number.payload < QUIET_BIT),
    "ldexp": lambda _, number, exponent: scale_float(number, exponent.value),
    "mantissa": lambda _, number: get_mantissa(number),
    "s_nop": lambda _, cycle_count: cycle_count,
    "sign": lambda _, number: make_boolean(number.is_negative),
    "signext": lambda _, number: Integer(wrap_integer(number.value, number.width, True).value, 64, True),
    "signext_from_bit": lambda _, number, bit_count: extend_from_bit(number, bit_count.value),
    "trunc": lambda _, number: truncate_float(number),
}


def find_builtin(name: str) -> Builtin | None:
    if conversion := re.fullmatch(r"[fiu]\d+_to_([fiu])(\d+)", name):
        return partial(convert_number, conversion[1], int(conversion[2]))
    return BUILTINS.get(name)
