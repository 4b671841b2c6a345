"""Random LLVM IR functions whose results are fully defined, so that the host and a GPU must agree on every bit.

Each function takes four uniform dwords, a pointer to a table, four per-lane dwords and the lane index. It returns
`RESULT_COUNT` dwords, which depend on every value that it computes.
"""

import argparse
import random
from dataclasses import dataclass

import harness

RESULT_COUNT = 3
TABLE_DWORD_COUNT = 64
# The size of each lane's slot after the table, and of its slot in LDS.
SLOT_BYTES = 16
PARAMETERS = (
    "i32 inreg %s0, i32 inreg %s1, i32 inreg %s2, i32 inreg %s3, ptr addrspace(1) inreg %table, "
    "i32 %v0, i32 %v1, i32 %v2, i32 %v3, i32 %lane"
)
RESULT_TYPE = f"<{RESULT_COUNT} x float>"
GLOBALS = f"@local = internal addrspace(3) global [{64 * SLOT_BYTES} x i8] poison, align 16\n"


@dataclass(frozen=True)
class Type:
    element: str
    element_bits: int
    count: int = 1

    def __str__(self) -> str:
        return self.element if self.count == 1 else f"<{self.count} x {self.element}>"

    @property
    def bits(self) -> int:
        return self.element_bits * self.count

    @property
    def is_float(self) -> bool:
        return not self.element.startswith("i")

    def format_splat(self, element: object) -> str:
        return str(element) if self.count == 1 else f"splat ({self.element} {element})"


def get_integer_type(bits: int, count: int = 1) -> Type:
    return Type(f"i{bits}", bits, count)


I1, I16, I32, I64 = (get_integer_type(bits) for bits in (1, 16, 32, 64))
HALF, FLOAT, DOUBLE = Type("half", 16), Type("float", 32), Type("double", 64)
INTEGER_TYPES = [I32, I32, I32, I64, I64, I16, get_integer_type(8), get_integer_type(16, 2)]
FLOAT_TYPES = [FLOAT, FLOAT, DOUBLE, HALF, Type("half", 16, 2)]
INTEGER_PREDICATES = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]
FLOAT_PREDICATES = ["ord", "uno", *(kind + test for kind in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge"))]
QUIET_NAN = "0x7FF8000000000000"


class Generator:
    """Generates the body of one function."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.lines: list[str] = []
        self.name_count = 0
        self.block = "entry"
        # With only uniform parameters the code is scalar.
        self.parameters = [f"%{kind}{index}" for kind in rng.choice(["s", "v", "sv"]) for index in range(4)]
        self.is_scalar = "%v0" not in self.parameters
        self.values: list[tuple[Type, str]] = []
        self.unused: list[tuple[Type, str]] = []
        self.integer_types = [rng.choice(INTEGER_TYPES), rng.choice(INTEGER_TYPES)]
        self.float_types = [rng.choice(FLOAT_TYPES)] * rng.choice([0, 1, 6])

    def create_name(self, prefix: str) -> str:
        self.name_count += 1
        return f"{prefix}{self.name_count}"

    def emit_instruction(self, text: str) -> str:
        name = self.create_name("%t")
        self.lines.append(f"  {name} = {text}")
        return name

    def emit_call(
        self, intrinsic: str, ty: Type, *operands: str, result: Type | None = None, extra_arguments: str = ""
    ) -> str:
        arguments = ", ".join(f"{ty} {operand}" for operand in operands)
        return self.emit_instruction(f"call {result or ty} @llvm.{intrinsic}({arguments}{extra_arguments})")

    def emit_select(self, condition: str, ty: Type, first: str, second: str) -> str:
        return self.emit_instruction(f"select {get_integer_type(1, ty.count)} {condition}, {ty} {first}, {ty} {second}")

    def canonicalize_nan(self, ty: Type, value: str) -> str:
        """Replaces any NaN with QUIET_NAN, because IR does not specify the sign or the payload of a NaN."""
        return self.emit_select(
            self.emit_instruction(f"fcmp uno {ty} {value}, {value}"), ty, ty.format_splat(QUIET_NAN), value
        )

    def resize_integer(self, value: str, bits: int, new_bits: int) -> str:
        cast = "trunc" if new_bits < bits else self.rng.choice(["zext", "sext"])
        return value if bits == new_bits else self.emit_instruction(f"{cast} i{bits} {value} to i{new_bits}")

    # Operands

    def generate_constant(self, ty: Type) -> str:
        rng, bits = self.rng, ty.element_bits
        if ty.is_float:
            return ty.format_splat(rng.choice([0.0, 0.5, 1.0, -1.0, 2.0, 4.0, -3.0, 0.375, 255.0, 1000.0]))
        bit_run = ((1 << rng.randint(1, bits)) - 1) << rng.choice([0, 0, rng.randrange(bits)])
        number = rng.choice([rng.randint(-16, 64), rng.getrandbits(bits), 1 << rng.randrange(bits), bit_run, ~bit_run])
        return ty.format_splat(number % (1 << bits))

    def generate_argument(self, ty: Type) -> str:
        value = self.rng.choice(self.parameters)
        if ty.bits == 64:
            low = self.emit_instruction(f"insertelement <2 x i32> poison, i32 {value}, i32 0")
            pair = self.emit_instruction(
                f"insertelement <2 x i32> {low}, i32 {self.rng.choice(self.parameters)}, i32 1"
            )
            value = self.emit_instruction(f"bitcast <2 x i32> {pair} to i64")
        elif ty.bits < 32:
            value = self.resize_integer(
                self.emit_instruction(f"lshr i32 {value}, {self.rng.randrange(0, 32, ty.bits)}"), 32, ty.bits
            )
        return self.emit_instruction(f"bitcast i{ty.bits} {value} to {ty}")

    def generate_variable(self, ty: Type) -> str:
        candidates = [value for value in self.values if value[0] == ty][-3:]
        if not candidates or self.rng.random() < 0.3:
            return self.generate_argument(ty)
        value = self.rng.choice(candidates)
        if value in self.unused:
            self.unused.remove(value)
        return value[1]

    def generate_operand(self, ty: Type) -> str:
        return self.generate_constant(ty) if self.rng.random() < 0.3 else self.generate_variable(ty)

    def generate_shift_amount(self, ty: Type) -> str:
        if self.rng.random() < 0.5:
            return ty.format_splat(self.rng.randrange(ty.element_bits))
        return self.emit_instruction(f"and {ty} {self.generate_variable(ty)}, {ty.format_splat(ty.element_bits - 1)}")

    def generate_index(self, mask: int) -> str:
        return self.emit_instruction(f"and i32 {self.generate_variable(I32)}, {mask}")

    def generate_condition(self, count: int = 1) -> str:
        rng = self.rng
        ty = rng.choice(
            [
                ty
                for ty in [*self.integer_types, *self.float_types, get_integer_type(32 // count, count)]
                if ty.count == count
            ]
        )
        if count == 1 and rng.random() < 0.15:
            return self.emit_instruction(
                f"{rng.choice(['and', 'or', 'xor'])} i1 {self.generate_condition()}, {self.generate_condition()}"
            )
        if ty.is_float and rng.random() < 0.2:
            # The two low bits distinguish quiet NaNs from signaling NaNs.
            classes = rng.getrandbits(8) << 2 | rng.choice([0, 3])
            return self.emit_call(
                "is.fpclass",
                ty,
                self.generate_variable(ty),
                result=get_integer_type(1, count),
                extra_arguments=f", i32 {classes}",
            )
        compare = f"fcmp {rng.choice(FLOAT_PREDICATES)}" if ty.is_float else f"icmp {rng.choice(INTEGER_PREDICATES)}"
        first, second = self.generate_variable(ty), self.generate_operand(ty)
        if compare.endswith(("one", "ueq")) and not second.startswith("%"):
            # If a select returns this compare's constant, llc-22 substitutes the variable, even if it is a NaN.
            second = ty.format_splat(7.0)
        return self.emit_instruction(f"{compare} {ty} {first}, {second}")

    # Operations, each of which returns a value of type `ty`

    def emit_arithmetic(self, ty: Type) -> str:
        name = self.rng.choice(["add", "sub", "mul", "and", "or", "xor"])
        value = self.emit_instruction(f"{name} {ty} {self.generate_variable(ty)}, {self.generate_operand(ty)}")
        return self.emit_instruction(f"xor {ty} {value}, {ty.format_splat(-1)}") if self.rng.random() < 0.15 else value

    def emit_shift(self, ty: Type) -> str:
        name = self.rng.choice(["shl", "lshr", "ashr", "fshl", "fshr"])
        if name.startswith("f"):
            return self.emit_call(
                name, ty, self.generate_variable(ty), self.generate_variable(ty), self.generate_operand(ty)
            )
        return self.emit_instruction(f"{name} {ty} {self.generate_variable(ty)}, {self.generate_shift_amount(ty)}")

    def emit_bitfield_extract(self, ty: Type) -> str:
        shifted = self.emit_instruction(
            f"shl {ty} {self.generate_variable(ty)}, {ty.format_splat(self.rng.randrange(ty.element_bits))}"
        )
        return self.emit_instruction(
            f"{self.rng.choice(['lshr', 'ashr'])} {ty} {shifted}, {self.generate_shift_amount(ty)}"
        )

    def emit_integer_intrinsic(self, ty: Type) -> str:
        unary = ["ctpop", "bitreverse", *["bswap"] * (ty.element_bits > 8)]
        with_poison_flag = ["ctlz", "cttz", "abs"]
        binary = [sign + name for sign in "us" for name in ("min", "max", "add.sat", "sub.sat")]
        name = self.rng.choice(unary + with_poison_flag + binary)
        operands = [self.generate_variable(ty)]
        if name.endswith(".sat"):
            # On gfx8, llc-22 drops the clamp of an add or subtract when it folds a literal into it.
            operands.append(
                self.generate_argument(ty) if self.rng.random() < 0.7 else ty.format_splat(self.rng.randint(-16, 64))
            )
        elif name in binary:
            operands.append(self.generate_operand(ty))
        value = self.emit_call(name, ty, *operands, extra_arguments=", i1 false" * (name in with_poison_flag))
        if name[1:] in ("min", "max") and self.rng.random() < 0.5:
            return self.emit_call(name[0] + self.rng.choice(["min", "max"]), ty, value, self.generate_operand(ty))
        return value

    def emit_overflow_intrinsic(self, ty: Type) -> str:
        name, pair = (
            self.rng.choice("us") + self.rng.choice(["add", "sub", "mul"]),
            f"{{{ty}, {get_integer_type(1, ty.count)}}}",
        )
        lhs, rhs = self.generate_variable(ty), self.generate_operand(ty)
        result = self.emit_instruction(f"call {pair} @llvm.{name}.with.overflow({ty} {lhs}, {ty} {rhs})")
        flag = self.emit_instruction(f"extractvalue {pair} {result}, 1")
        carry = self.emit_instruction(f"zext {get_integer_type(1, ty.count)} {flag} to {ty}")
        value = self.emit_instruction(f"extractvalue {pair} {result}, 0")
        return self.emit_instruction(f"{self.rng.choice(['add', 'sub'])} {ty} {value}, {carry}")

    def emit_narrow_multiply(self, ty: Type) -> str:
        """Multiplies extended operands, to exercise the 24-bit, high and widening multiplies."""
        bits, cast = self.rng.choice([16, 24, 32]), self.rng.choice(["zext", "sext"])
        a, b = (
            self.emit_instruction(f"{cast} i{bits} {self.resize_integer(self.generate_variable(I32), 32, bits)} to i64")
            for _ in range(2)
        )
        value = self.emit_instruction(f"mul i64 {a}, {b}")
        value = self.emit_instruction(
            self.rng.choice([f"lshr i64 {value}, 32", f"add i64 {value}, {self.generate_argument(I64)}"])
        )
        return self.emit_instruction(f"bitcast i{ty.bits} {self.resize_integer(value, 64, ty.bits)} to {ty}")

    def emit_division(self, ty: Type) -> str:
        divisor = self.generate_operand(ty)
        # The divisor must be neither 0 nor -1.
        is_safe = self.emit_instruction(
            f"icmp ugt {ty} {self.emit_instruction(f'add {ty} {divisor}, {ty.format_splat(1)}')}, {ty.format_splat(1)}"
        )
        name, divisor = (
            self.rng.choice(["udiv", "sdiv", "urem", "srem"]),
            self.emit_select(is_safe, ty, divisor, ty.format_splat(7)),
        )
        return self.emit_instruction(f"{name} {ty} {self.generate_variable(ty)}, {divisor}")

    def emit_random_select(self, ty: Type) -> str:
        return self.emit_select(
            self.generate_condition(ty.count), ty, self.generate_operand(ty), self.generate_operand(ty)
        )

    def emit_conversion(self, ty: Type) -> str:
        rng = self.rng
        others = [
            other
            for other in INTEGER_TYPES + FLOAT_TYPES * bool(self.float_types)
            if other.count == ty.count and other != ty
        ]
        if not others or rng.random() < 0.2:
            cast = rng.choice(["uitofp", "sitofp"] if ty.is_float else ["zext", "sext"])
            return self.emit_instruction(
                f"{cast} {get_integer_type(1, ty.count)} {self.generate_condition(ty.count)} to {ty}"
            )
        source = rng.choice(others)
        value = self.generate_variable(source)
        if ty.is_float and source.is_float:
            return self.emit_instruction(f"{'fpext' if source.bits < ty.bits else 'fptrunc'} {source} {value} to {ty}")
        if ty.is_float:
            return self.emit_instruction(f"{rng.choice('us')}itofp {source} {value} to {ty}")
        if source.is_float:
            sign, limit = rng.choice("us"), 2.0 ** min(ty.element_bits - 1, 15 if source.element == "half" else 63)
            magnitude = self.emit_call("fabs", source, value)
            is_in_range = self.emit_instruction(f"fcmp olt {source} {magnitude}, {source.format_splat(f'{limit:.1f}')}")
            value = self.emit_select(is_in_range, source, magnitude if sign == "u" else value, source.format_splat(3.0))
            return self.emit_instruction(f"fpto{sign}i {source} {value} to {ty}")
        return self.resize_integer(value, source.bits, ty.bits)

    def emit_vector_access(self, ty: Type) -> str:
        """Emits a shuffle for a vector type, or else a vector insert and extract with dynamic indices."""
        if ty.count > 1:
            mask = ", ".join(f"i32 {self.rng.randrange(4)}" for _ in range(2))
            lhs, rhs = self.generate_variable(ty), self.generate_operand(ty)
            return self.emit_instruction(f"shufflevector {ty} {lhs}, {ty} {rhs}, <2 x i32> <{mask}>")
        count = self.rng.choice([2, 4, 16 if ty.bits == 32 else 4])
        vector, value = Type(ty.element, ty.bits, count), "zeroinitializer"
        for index in [*map(str, self.rng.sample(range(count), min(count, 5))), self.generate_index(count - 1)]:
            value = self.emit_instruction(
                f"insertelement {vector} {value}, {ty} {self.generate_operand(ty)}, i32 {index}"
            )
        return self.emit_instruction(f"extractelement {vector} {value}, i32 {self.generate_index(count - 1)}")

    def emit_load(self, ty: Type) -> str:
        size = ty.bits // 8
        index = self.emit_instruction(f"add nuw nsw i32 {self.generate_index(15)}, {self.rng.randrange(16)}")
        address = self.emit_instruction(f"getelementptr inbounds {ty}, ptr addrspace(1) %table, i32 {index}")
        return self.emit_instruction(f"load {ty}, ptr addrspace(1) {address}, align {size}")

    def emit_store_and_load(self, ty: Type) -> str:
        """Stores an i64, overwrites it at least partly, and loads a `ty` from those bytes."""
        pointer, base, start = self.rng.choice(
            [("ptr addrspace(1)", "%table", 4 * TABLE_DWORD_COUNT), ("ptr addrspace(3)", "@local", 0)]
        )
        slot = self.emit_instruction(f"getelementptr inbounds [{SLOT_BYTES} x i8], {pointer} {base}, i32 %lane")

        def emit_address(ty: Type) -> str:
            offset = start + self.rng.randrange(0, 8, ty.bits // 8)
            address = self.emit_instruction(f"getelementptr inbounds i8, {pointer} {slot}, i32 {offset}")
            return f"{pointer} {address}, align {ty.bits // 8}"

        for stored in (I64, self.rng.choice(INTEGER_TYPES)):
            value, address = self.generate_variable(stored), emit_address(stored)
            self.lines.append(f"  store volatile {stored} {value}, {address}")
        return self.emit_instruction(f"load volatile {ty}, {emit_address(ty)}")

    def emit_float_arithmetic(self, ty: Type) -> str:
        name = self.rng.choice(["fadd", "fsub", "fmul", "fadd", "fsub", "fmul", "fdiv"])
        first, second = self.rng.sample([self.generate_variable(ty), self.generate_operand(ty)], 2)
        return self.emit_instruction(f"{name} {ty} {first}, {second}")

    def emit_float_intrinsic(self, ty: Type) -> str:
        name = self.rng.choice(["floor", "ceil", "trunc", "rint", "round", "sqrt", "fma", "fma", "ldexp", "copysign"])
        value = self.generate_variable(ty)
        if name == "fma":
            return self.emit_call(name, ty, value, self.generate_operand(ty), self.generate_operand(ty))
        if name == "ldexp" and ty.count == 1:
            return self.emit_call(
                name,
                ty,
                value,
                extra_arguments=f", i32 {self.emit_instruction(f'sub i32 {self.generate_index(63)}, 32')}",
            )
        if name in ("ldexp", "copysign"):
            return self.emit_call("copysign", ty, value, self.canonicalize_nan(ty, self.generate_variable(ty)))
        return self.emit_call(name, ty, value)

    def emit_neg_or_abs(self, ty: Type) -> str:
        value = (
            self.emit_call("fabs", ty, self.generate_variable(ty))
            if self.rng.random() < 0.5
            else self.generate_variable(ty)
        )
        return self.emit_instruction(f"fneg {ty} {value}") if self.rng.random() < 0.7 else value

    def emit_float_min_max(self, ty: Type) -> str:
        value = self.canonicalize_nan(ty, self.generate_variable(ty))
        kind = self.rng.choice(["num", "imum"])
        for _ in range(self.rng.choice([1, 2])):
            other = (
                self.generate_constant(ty)
                if self.rng.random() < 0.4
                else self.canonicalize_nan(ty, self.generate_variable(ty))
            )
            value = self.emit_call(self.rng.choice(["min", "max"]) + kind, ty, value, other)
        # minnum may return either of two signed zeros.
        return self.emit_instruction(f"fadd {ty} {value}, {ty.format_splat(0.0)}") if kind == "num" else value

    def emit_operation(self, ty: Type) -> str:
        operations = [self.emit_random_select, self.emit_random_select, self.emit_conversion, self.emit_conversion]
        operations.append(
            self.rng.choice(
                [
                    self.emit_vector_access,
                    self.emit_load,
                    self.emit_load if self.is_scalar else self.emit_store_and_load,
                ]
            )
        )
        if ty.is_float:
            operations += [self.emit_float_arithmetic, self.emit_float_intrinsic] * 4 + [
                self.emit_neg_or_abs,
                self.emit_float_min_max,
            ] * 2
        else:
            operations += [self.emit_arithmetic] * 7 + [self.emit_shift, self.emit_integer_intrinsic] * 3
            operations += [
                self.emit_bitfield_extract,
                self.emit_overflow_intrinsic,
                self.rng.choice([self.emit_narrow_multiply, self.emit_narrow_multiply, self.emit_division]),
            ]
        return self.rng.choice(operations)(ty)

    # Control flow

    def start_block(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block

    def emit_nested_scope(self, ty: Type, depth: int, *live_ins: tuple[Type, str]) -> str:
        """Emits statements and returns the last value. The other values go out of scope."""
        values, unused = self.values, self.unused
        self.values, self.unused = [*values, *live_ins], []
        for _ in range(self.rng.randint(1, 2)):
            self.values.append((ty, self.emit_statement(ty, depth + 1)))
        result = self.values[-1][1]
        self.values, self.unused = values, unused
        if self.is_scalar:
            return result
        # In llc-22, GlobalISel assigns a PHI of uniform values to an SGPR even at a divergent join.
        is_odd = self.emit_instruction(f"trunc i32 {self.emit_instruction('or i32 %v0, %v1')} to i1")
        return self.emit_instruction(f"select i1 {is_odd}, {ty} {result}, {ty} {self.generate_argument(ty)}")

    def emit_branch(self, ty: Type, depth: int) -> str:
        first, second, join = self.create_name("then"), self.create_name("else"), self.create_name("join")
        condition, incoming = self.generate_condition(), []
        self.lines.append(f"  br i1 {condition}, label %{first}, label %{second}")
        for block in (first, second):
            self.start_block(block)
            value = (
                self.emit_nested_scope(ty, depth)
                if block == first or self.rng.random() < 0.6
                else self.generate_constant(ty)
            )
            incoming.append(f"[{value}, %{self.block}]")
            self.lines.append(f"  br label %{join}")
        self.start_block(join)
        return self.emit_instruction(f"phi {ty} {', '.join(incoming)}")

    def emit_loop(self, ty: Type, depth: int) -> str:
        trip_count, initial, preheader = self.generate_index(3), self.generate_variable(ty), self.block
        header, after, counter, carried = (
            self.create_name("loop"),
            self.create_name("after"),
            self.create_name("%t"),
            self.create_name("%t"),
        )
        self.lines.append(f"  br label %{header}")
        self.start_block(header)
        phi_index = len(self.lines)
        value = self.emit_nested_scope(ty, depth, (I32, counter), (ty, carried))
        value = self.emit_instruction(f"{'fadd' if ty.is_float else 'add'} {ty} {value}, {carried}")
        next_counter, is_last = (
            self.emit_instruction(f"add i32 {counter}, 1"),
            self.emit_instruction(f"icmp uge i32 {counter}, {trip_count}"),
        )
        self.lines[phi_index:phi_index] = [
            f"  {counter} = phi i32 [0, %{preheader}], [{next_counter}, %{self.block}]",
            f"  {carried} = phi {ty} [{initial}, %{preheader}], [{value}, %{self.block}]",
        ]
        self.lines.append(f"  br i1 {is_last}, label %{after}, label %{header}")
        self.start_block(after)
        return value

    def emit_statement(self, ty: Type, depth: int) -> str:
        if depth < 2 and self.rng.random() < 0.08:
            return self.rng.choice([self.emit_branch, self.emit_branch, self.emit_loop])(ty, depth)
        return self.emit_operation(ty)

    def generate_body(self) -> str:
        for _ in range(self.rng.randint(3, 7)):
            ty = self.rng.choice(self.integer_types + self.float_types)
            self.values.append((ty, self.emit_statement(ty, 0)))
            self.unused.append(self.values[-1])
        dwords = []
        for ty, value in self.unused:
            bits = self.emit_instruction(
                f"bitcast {ty} {self.canonicalize_nan(ty, value) if ty.is_float else value} to i{ty.bits}"
            )
            dwords.append(self.resize_integer(bits, ty.bits, 32))
            if ty.bits == 64:
                dwords.append(self.resize_integer(self.emit_instruction(f"lshr i64 {bits}, 32"), 64, 32))
        result = "zeroinitializer"
        for index in range(min(RESULT_COUNT, len(dwords))):
            dword, *others = dwords[index::RESULT_COUNT]
            for other in others:
                dword = self.emit_instruction(f"add i32 {dword}, {other}")
            number = self.emit_instruction(f"bitcast i32 {dword} to float")
            result = self.emit_instruction(f"insertelement {RESULT_TYPE} {result}, float {number}, i32 {index}")
        return "\n".join(["entry:", *self.lines, f"  ret {RESULT_TYPE} {result}"])


class SaturatingGenerator(Generator):
    """Favors `abs` and saturating arithmetic with literals, some of which llc-22 miscompiles on gfx8."""

    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        self.integer_types, self.float_types = (
            [rng.choice([get_integer_type(8), I16, I32, I64, get_integer_type(16, 2)])],
            [],
        )

    def emit_operation(self, ty: Type) -> str:
        if self.rng.random() < 0.3:
            return super().emit_operation(ty)
        literal = self.rng.choice([self.generate_constant(ty), ty.format_splat(self.rng.getrandbits(ty.element_bits))])
        operands = self.rng.sample(
            [self.generate_variable(ty), self.rng.choice([literal, literal, self.generate_variable(ty)])], 2
        )
        name = self.rng.choice(["abs", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"])
        if name == "abs":
            return self.emit_call(
                name, ty, self.emit_instruction(f"sub {ty} {', '.join(operands)}"), extra_arguments=", i1 false"
            )
        return self.emit_call(name, ty, *operands)


class TargetFloatGenerator(Generator):
    """Adds float operations for which the host has no reference result."""

    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        self.float_types = [rng.choice(FLOAT_TYPES)] * 6

    def emit_operation(self, ty: Type) -> str:
        if not ty.is_float or self.rng.random() < 0.5:
            return super().emit_operation(ty)
        factors = (
            self.generate_variable(ty),
            self.rng.choice([self.generate_variable(ty), self.generate_constant(ty), ty.format_splat(10.0)]),
        )
        if ty == FLOAT and self.rng.random() < 0.6:
            return self.emit_call("amdgcn.fmul.legacy", ty, *factors)
        return self.emit_call("fmuladd", ty, *factors, self.generate_operand(ty))


def generate_function(seed: int, generator: type[Generator] = Generator) -> str:
    """Returns the definition of `@fSEED`: a compute shader, so its arguments and results are in the first registers."""
    rng = random.Random(seed)
    mode = f'"amdgpu-ieee"="{rng.choice(["true", "false"])}"'
    return f"define amdgpu_cs {RESULT_TYPE} @f{seed}({PARAMETERS}) {mode} {{\n{generator(rng).generate_body()}\n}}\n"


def add_seed_arguments(parser: argparse.ArgumentParser, quick_count: int, full_count: int) -> None:
    count_help = f"default: {full_count}, or {quick_count} with --quick"
    parser.add_argument("--function-count", type=int, metavar="N", help=count_help)
    parser.add_argument("--first-seed", type=int, default=0, metavar="SEED", help="the seed of the first function")
    parser.set_defaults(quick_count=quick_count, full_count=full_count)


def get_seeds(arguments: argparse.Namespace) -> range:
    """Returns the seeds that the options of `add_seed_arguments` select. Raises CheckError if there are none."""
    default_count = arguments.quick_count if arguments.quick else arguments.full_count
    count = default_count if arguments.function_count is None else arguments.function_count
    return harness.require_cases(range(arguments.first_seed, arguments.first_seed + count), "functions to generate")
