"""Generates operand values: the edge cases of each format, random values, and values that depend on each other."""

from collections.abc import Sequence
from functools import cache
from random import Random

from pseudocode_numbers import FRACTION_BITS, decode_float, encode_float, get_bias, make_mask, multiply_floats


@cache
def list_special_floats(width: int) -> list[int]:
    """Returns the magnitudes of zero, one, infinity, both kinds of NaN, and the limits of each finite class."""
    fraction_bits = FRACTION_BITS[width]
    one, infinity = get_bias(width) << fraction_bits, (2 * get_bias(width) + 1) << fraction_bits
    nans = [infinity | 1 << (fraction_bits - 1) | 5, infinity | 1]
    return [0, 0, 1, make_mask(fraction_bits), 1 << fraction_bits, one, infinity - 1, infinity, *nans]


def generate_float(random: Random, width: int) -> int:
    fraction_bits, bias = FRACTION_BITS[width], get_bias(width)
    sign, choice = random.getrandbits(1) << (width - 1), random.random()
    if choice < 0.35:
        return sign | random.choice(list_special_floats(width))
    if choice < 0.55:
        exponent = random.randrange(2 * bias + 1)
    elif choice < 0.8:
        exponent = bias + random.randint(-3, 3)
    else:
        # The thresholds of the integer types, of the narrower formats, and of integral values.
        threshold = random.choice([15, 16, 31, 32, fraction_bits, -14, -24, 127, -126, -149, bias, 1 - bias])
        exponent = max(0, min(bias + threshold + random.randint(-1, 1), 2 * bias))
    # A short fraction, or a neighbor of one, gives rounding ties.
    cleared_bits = random.choice([0, fraction_bits, random.randrange(fraction_bits)])
    fraction = random.getrandbits(fraction_bits) >> cleared_bits << cleared_bits
    return sign | max(0, (exponent << fraction_bits | fraction) + random.choice([0, 0, 1, -1]))


def generate_integer(random: Random, width: int) -> int:
    match random.randrange(8):
        case 0 | 1:
            value = random.choice([0, 1, -1, 1 << (width - 1), make_mask(width - 1)])
        case 2:
            value = random.choice([1, -1]) * (1 << random.randrange(width)) + random.randint(-1, 1)
        case 3:
            value = random.choice([random.randrange(66), random.randint(-300, 300), random.randint(-2200, 2200)])
        case 4 if width > 16:
            value = generate_integer(random, width // 2) << width // 2 | generate_integer(random, width // 2)
        case 5:
            # A bit field descriptor, or byte selectors.
            field = random.randrange(70) << 16 | random.randrange(64)
            value = random.choice([field, random.getrandbits(32) & 0x0F0F0F0F])
        case _:
            value = random.getrandbits(width)
    return value & make_mask(width)


def generate_value(random: Random, width: int, float_width: int) -> int:
    """Returns `width` bits that are an integer if `float_width` is 0, and otherwise floats of that width."""
    if not float_width:
        return generate_integer(random, width)
    return sum(generate_float(random, float_width) << offset for offset in range(0, width, float_width))


def generate_operands(random: Random, types: Sequence[tuple[int, int]]) -> list[int]:
    """Returns a value for each of `types`, which are the `width` and `float_width` of `generate_value`."""
    values = [generate_value(random, *operand_type) for operand_type in types]
    for index, (width, float_width) in enumerate(types[1:], 1):
        other_index, sign = random.randrange(index), 1 << ((float_width or width) - 1)
        other = values[other_index]
        if random.random() < 0.25 and types[other_index] == types[index]:
            values[index] = random.choice([other, other, other ^ sign, other + 1, ~other, -other]) & make_mask(width)
        elif index == 2 and float_width and random.random() < 0.15:
            # An addend that cancels the product distinguishes a fused from an unfused multiply-add.
            product = multiply_floats(decode_float(values[0], float_width), decode_float(values[1], float_width))
            values[index] = values[index] & ~make_mask(float_width) | encode_float(product) ^ sign
    return values
