"""Finds the differences between the interpreter's outputs and the pseudocode's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pseudocode_cases import Case, list_components
from pseudocode_numbers import make_mask
from pseudocode_reference import Expectation
from pseudocode_runner import Bits, Outputs


class Mismatch(NamedTuple):
    """A difference in one lane of a vector instruction, or in an output of a scalar instruction."""

    case: Case
    mnemonic: str
    # A key of `Outputs`.
    output: str | int
    # Whether `output` is the register that receives D0.
    is_result: bool
    # The position of the result in that register.
    result_offset: int
    lane: int
    # Empty for an inactive lane.
    sources: list[int]
    expected: int
    actual: Bits

    def get_differing_bits(self) -> int:
        return self.expected ^ self.actual.value | self.actual.undefined_mask

    def get_result(self, width: int) -> tuple[int, int]:
        """Returns the expected and the actual value of a `width`-bit result."""
        return (
            self.expected >> self.result_offset & make_mask(width),
            self.actual.value >> self.result_offset & make_mask(width),
        )

    def __str__(self) -> str:
        case = self.case
        output = case.registers[self.output] if isinstance(self.output, int) else self.output
        undefined = f" with undefined bits {self.actual.undefined_mask:#x}" if self.actual.undefined_mask else ""
        return (
            f"{case.format_instruction()}\n"
            f"  {self.mnemonic}({', '.join(map(hex, self.sources))}) in lane {self.lane}, "
            f"rounding={case.rounding.name} ieee={case.is_ieee:d} scc={case.scc} vcc={case.vcc >> self.lane & 1}\n"
            f"  {output} is {self.actual.value:#x}{undefined}, expected {self.expected:#x}"
        )


def find_mismatches(
    case: Case, mnemonics: Sequence[str], expectation: Expectation, outputs: Outputs
) -> Iterator[Mismatch]:
    destinations = [component.destination for component in list_components(case.opcode)]
    for output, expected_values in expectation.outputs.items():
        actual_values, is_result = outputs[output], output in destinations
        component_index = 1 if destinations[1:] == [output] else 0
        lanes = range(max(len(expected_values), len(actual_values)))
        pairs = [
            (expected_values[lane % len(expected_values)], actual_values[lane % len(actual_values)]) for lane in lanes
        ]
        if all((expected, 0) == actual for expected, actual in pairs):
            continue
        if len(pairs) == 1 and not is_result and "Valu" in case.opcode.flags:
            # The bits of a lane mask are compared separately, so that each has the sources of its lane.
            ((expected, actual),) = pairs
            pairs = [
                (expected >> lane & 1, Bits(actual.value >> lane & 1, actual.undefined_mask >> lane & 1))
                for lane in range(case.target.wave_size)
            ]
        for lane, (expected, actual) in enumerate(pairs):
            if (expected, 0) != actual:
                sources, mnemonic = expectation.sources.get((component_index, lane), []), mnemonics[component_index]
                offset = expectation.result_offset
                yield Mismatch(case, mnemonic, output, is_result, offset, lane, sources, expected, actual)
