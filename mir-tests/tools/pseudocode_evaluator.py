"""Compiles pseudocode to Python closures that operate on a dictionary of variables.

An integer operation wraps at the width of its wider operand. A float operation is exact, and its result is rounded when
it is stored, converted or used as an operand of an addition.
"""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from pseudocode_builtins import CONSTANTS, find_builtin, make_boolean, scale_float
from pseudocode_numbers import (
    Float,
    Integer,
    Rounding,
    add_floats,
    compute_reciprocal,
    convert_float,
    decode_float,
    get_bits,
    get_signed_value,
    is_denormal,
    make_mask,
    multiply_floats,
    negate_float,
    round_float,
    wrap_integer,
)
from pseudocode_parser import Node, PseudocodeError, parse_program

# The language is dynamically typed: a value is an Integer, a Float, an array (a list or a dictionary) or a lambda.
Variables = dict[str, Any]
Expression = Callable[[Variables], Any]
# Returns None to continue with the next statement, BREAK, or the value of a `return`.
Statement = Callable[[Variables], Any]
Store = Callable[[Variables, Any], None]
Number = Integer | Float

BREAK = object()
# The RDNA manuals call these instructions by their names in earlier generations.
RENAMED_CALLEES = {"s_ff1_i32_b32": "s_ctz_i32_b32", "s_ff1_i32_b64": "s_ctz_i32_b64"}
ROUNDINGS = list(Rounding)
INTEGER_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "<>": lambda left, right: left < right or left > right,
}


def get_rounding(variables: Variables) -> Rounding:
    rounding: Rounding = ROUNDINGS[variables["ROUND_MODE"].value]
    return rounding


def parse_literal(text: str) -> Number:
    match = re.fullmatch(r"(?:(\d+)')?(0x[0-9a-f]+|[\d.]+)(F|U?(?:LL)?)", text)
    if not match:
        raise PseudocodeError(f"invalid literal '{text}'")
    width, digits, suffix = match.groups()
    if "." in digits:
        return Float(int(width or (32 if suffix else 64)), False, Fraction(digits))
    return wrap_integer(int(digits, 0), int(width or (64 if "LL" in suffix else 32)), "U" not in suffix)


def reinterpret_number(number: Number, letter: str, width: int, rounding: Rounding) -> Number:
    """Applies a type suffix, which reads the low bits of `number` but converts between float formats."""
    if isinstance(number, Float) and letter == "f":
        return convert_float(number, width, rounding)
    bits = get_bits(number, rounding)
    return decode_float(bits, width) if letter == "f" else wrap_integer(bits, width, letter == "i")


def cast_number(number: Number, letter: str, width: int, rounding: Rounding) -> Number:
    """Applies a cast, which differs from a type suffix in that it extends a signed integer with its sign."""
    if isinstance(number, Integer) and letter != "f":
        return wrap_integer(number.value, width, letter == "i")
    return reinterpret_number(number, letter, width, rounding)


def extract_bits(number: Integer, high: int, low: int) -> Integer:
    """Returns bits `high` to `low` of `number`, in reverse order if `high` is less than `low`."""
    width = abs(high - low) + 1
    bits = (number.value & make_mask(number.width)) >> min(high, low) & make_mask(width)
    return Integer(bits if high >= low else int(f"{bits:0{width}b}"[::-1], 2), width)


def insert_bits(number: Integer, low: int, width: int, bits: int) -> Integer:
    """Replaces `width` bits of `number`, starting at bit `low`. The result is widened if they do not fit."""
    mask = make_mask(width) << low
    return wrap_integer(number.value & ~mask | bits << low & mask, max(number.width, low + width), number.is_signed)


def apply_arithmetic(symbol: str, left: Number, right: Number, rounding: Rounding) -> Number:
    if isinstance(left, Integer) and isinstance(right, Integer):
        if symbol == "<<":
            return wrap_integer(left.value << min(right.value, left.width), left.width, left.is_signed)
        if symbol == ">>":
            return Integer(left.value >> right.value, left.width, left.is_signed)
        if symbol in INTEGER_OPERATORS:
            width = max(left.width, right.width)
            is_signed = (left.is_signed or left.width < width) and (right.is_signed or right.width < width)
            return wrap_integer(INTEGER_OPERATORS[symbol](left.value, right.value), width, is_signed)
    elif isinstance(left, Float) and isinstance(right, Float):
        if symbol in ("+", "-"):
            left, right = round_float(left, rounding), round_float(right, rounding)
            return add_floats(left, right if symbol == "+" else negate_float(right), rounding)
        if symbol in ("*", "/"):
            return multiply_floats(left, right if symbol == "*" else compute_reciprocal(right))
    elif symbol == "**" and isinstance(left, Float) and isinstance(right, Integer) and get_signed_value(left) == 2:
        return scale_float(left._replace(magnitude=Fraction(1)), right.value)
    raise PseudocodeError(f"cannot apply '{symbol}' to {left} and {right}")


def apply_unary(symbol: str, number: Number) -> Number:
    if symbol == "+":
        return number
    if isinstance(number, Float):
        if symbol != "-":
            raise PseudocodeError(f"cannot apply '{symbol}' to {number}")
        return negate_float(number)
    if symbol == "!":
        return make_boolean(not number.value)
    return wrap_integer(-number.value if symbol == "-" else ~number.value, number.width, number.is_signed)


def get_comparable(number: Number) -> Fraction | float:
    return number.value if isinstance(number, Integer) else get_signed_value(number)


class Evaluator:
    """Compiles the instructions in `texts`, which maps a mnemonic to its pseudocode. They may call each other."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.programs: dict[str, Statement] = {}

    def run_instruction(self, mnemonic: str, variables: Variables) -> None:
        """Runs the pseudocode of `mnemonic`, which updates `variables`. They must include ROUND_MODE."""
        try:
            if mnemonic not in self.programs:
                self.programs[mnemonic] = self.compile_statement(parse_program(self.texts[mnemonic]))
            self.programs[mnemonic](variables)
        except KeyError as error:
            raise PseudocodeError(f"{mnemonic}: undefined name {error}") from error

    def compile_statement(self, node: Node) -> Statement:
        match node:
            case Node("block", _, children):
                statements = [self.compile_statement(child) for child in children]

                def run_block(variables: Variables) -> object:
                    for statement in statements:
                        if (result := statement(variables)) is not None:
                            return result
                    return None

                return run_block
            case Node("if", _, (condition, *branches)):
                test = self.compile_expression(condition)
                body, alternative = map(self.compile_statement, branches)
                return lambda variables: (body if test(variables).value else alternative)(variables)
            case Node("for", name, (*bounds, block)):
                (first, last), body = map(self.compile_expression, bounds), self.compile_statement(block)

                def run_loop(variables: Variables) -> object:
                    for index in range(first(variables).value, last(variables).value + 1):
                        variables[name] = Integer(index, 32, True)
                        if (result := body(variables)) is not None:
                            return None if result is BREAK else result
                    return None

                return run_loop
            case Node("declare", name, children):
                zero, *length = map(self.compile_expression, children)

                def declare_variable(variables: Variables) -> None:
                    # An input may be declared too, and keeps its value.
                    value = zero(variables)
                    variables.setdefault(name, [value] * length[0](variables).value if length else value)

                return declare_variable
            case Node("assign", _, (*targets, source)):
                stores, evaluate = [self.compile_store(target) for target in targets], self.compile_expression(source)

                def run_assignment(variables: Variables) -> None:
                    value = evaluate(variables)
                    for store in stores:
                        store(variables, value)

                return run_assignment
            case Node("return", _, (source,)):
                return self.compile_expression(source)
            case Node("break"):
                return lambda _: BREAK
        raise PseudocodeError(f"expected a statement, found {node.kind}")

    def compile_store(self, node: Node) -> Store:
        """Returns a function that assigns a value to the expression `node`."""
        if node.kind == "name":
            return lambda variables, value: variables.__setitem__(node.text, value)
        if node.kind == "concatenation" and all(child.kind == "suffix" for child in node.children):
            fields = [(self.compile_store(child), int(child.text[1:])) for child in reversed(node.children)]

            def store_fields(variables: Variables, value: Integer) -> None:
                bits = value.value
                for store, width in fields:
                    store(variables, wrap_integer(bits, width))
                    bits >>= width

            return store_fields
        if node.kind not in ("suffix", "slice", "index"):
            raise PseudocodeError(f"cannot assign to {node.kind}")
        base = root = node.children[0]
        while root.children:
            root = root.children[0]
        store_base, load_base = self.compile_store(base), self.compile_expression(base)
        subscripts = [self.compile_expression(child) for child in node.children[1:]]

        def store_part(variables: Variables, value: Number) -> None:
            # An assignment to a part of an undeclared variable declares it.
            variables.setdefault(root.text, Integer(0, 1))
            old, rounding = load_base(variables), get_rounding(variables)
            if subscripts:
                high, low = subscripts[0](variables).value, subscripts[-1](variables).value
                if not isinstance(old, Integer):
                    old[low] = value
                    return
                width = high - low + 1
            else:
                low, width = 0, int(node.text[1:])
                if isinstance(value, Float) and value.width != width:
                    value = convert_float(value, width, rounding)
            bits = value.value if isinstance(value, Integer) else get_bits(value, rounding)
            store_base(variables, insert_bits(old, low, width, bits))

        return store_part

    def compile_expression(self, node: Node) -> Expression:
        if node.kind == "lambda":
            return self.compile_lambda([child.text for child in node.children[:-1]], node.children[-1])
        if node.kind == "binary":
            return self.compile_binary(node.text, *node.children)
        text, operands = node.text, [self.compile_expression(child) for child in node.children]
        match node.kind, operands:
            case "literal", []:
                literal = parse_literal(text)
                return lambda _: literal
            case "name", []:
                return (lambda _: CONSTANTS[text]) if text in CONSTANTS else operator.itemgetter(text)
            case "suffix", [base]:
                letter, width = text[0], int(text[1:])
                return lambda variables: reinterpret_number(base(variables), letter, width, get_rounding(variables))
            case "cast", [base]:
                letter, width = text[-1].lower(), int(text[:-2])
                if node.children[0][:2] == ("binary", "**"):
                    # A scale factor is not rounded, because it may exceed the range of the format that it scales.
                    return lambda variables: base(variables)._replace(width=width)
                return lambda variables: cast_number(base(variables), letter, width, get_rounding(variables))
            case "unary", [base]:
                return lambda variables: apply_unary(text, base(variables))
            case "select", [condition, first, second]:
                return lambda variables: (first if condition(variables).value else second)(variables)
            case "slice", [base, high, low]:
                return lambda variables: extract_bits(base(variables), high(variables).value, low(variables).value)
            case "index", [base, subscript]:

                def load_element(variables: Variables) -> object:
                    value, index = base(variables), subscript(variables).value
                    return extract_bits(value, index, index) if isinstance(value, Integer) else value[index]

                return load_element
            case "concatenation", _:

                def concatenate_parts(variables: Variables) -> Integer:
                    bits = width = 0
                    for part in (operand(variables) for operand in operands):
                        bits, width = bits << part.width | get_bits(part, get_rounding(variables)), width + part.width
                    return Integer(bits, width)

                return concatenate_parts
            case "call", _:
                return self.compile_call(text, operands)
        raise PseudocodeError(f"expected an expression, found {node.kind}")

    def compile_binary(self, symbol: str, left_node: Node, right_node: Node) -> Expression:
        left, right = self.compile_expression(left_node), self.compile_expression(right_node)
        match symbol, right_node:
            case "&&", _:
                return lambda variables: make_boolean(bool(left(variables).value and right(variables).value))
            case "||", _:
                return lambda variables: make_boolean(bool(left(variables).value or right(variables).value))
            # DENORM equals every denormal, and a zero with an explicit sign equals only the zero with that sign.
            case "==", Node("suffix", _, (Node("name", "DENORM"),)):
                return lambda variables: make_boolean(is_denormal(left(variables)))
            case "==", Node("unary", sign, (Node("literal", "0.0"),)):
                return lambda variables: make_boolean(
                    (number := left(variables)).is_zero and number.is_negative == (sign == "-")
                )
        if compare := COMPARISONS.get(symbol):
            return lambda variables: make_boolean(
                compare(get_comparable(left(variables)), get_comparable(right(variables)))
            )
        return lambda variables: apply_arithmetic(symbol, left(variables), right(variables), get_rounding(variables))

    def compile_lambda(self, parameters: Sequence[str], block: Node) -> Expression:
        body = self.compile_statement(block)
        return lambda variables: lambda *arguments: body(variables | dict(zip(parameters, arguments, strict=True)))

    def compile_call(self, name: str, arguments: Sequence[Expression]) -> Expression:
        if builtin := find_builtin(name):
            return lambda variables: builtin(get_rounding(variables), *[argument(variables) for argument in arguments])
        # The first type in the name of an instruction is that of its result.
        result_type = re.search(r"_([biuf])(\d+)", name)
        if not (result_type and name.startswith(("s_", "v_"))):
            return lambda variables: variables[name](*[argument(variables) for argument in arguments])

        def call_instruction(variables: Variables) -> Number:
            rounding, callee_variables = get_rounding(variables), variables | {"D0": Integer(0, 64)}
            for index, argument in enumerate(arguments):
                callee_variables[f"S{index}"] = Integer(get_bits(argument(variables), rounding), 64)
            self.run_instruction(RENAMED_CALLEES.get(name, name).upper(), callee_variables)
            return reinterpret_number(callee_variables["D0"], result_type[1], int(result_type[2]), rounding)

        return call_instruction
