//! Mutations of constants.

use fastrand::Rng;
use mir::semantics::{encode_float, sign_extend};
use mir::target::{OpName, op};
use mir::{Function, Instr, Operand, OperandRef};

use super::edits::{EDGE_VALUES, list_sources};

const FLOAT_VALUES: [f64; 12] = [0.0, -0.0, 0.5, 1.0, -1.0, 2.0, 4.0, 0.25, 3.0, 1024.0, f64::INFINITY, f64::NAN];

/// An integer operand, or the bits of a floating-point one.
#[derive(Clone, Copy)]
struct Constant {
    operand_ref: OperandRef,
    value: i64,
    bits: u32,
    is_float: bool,
}

impl Constant {
    fn from_operand(instr: Instr, index: usize) -> Option<Constant> {
        let ty = instr.get_desc().get_operand_info(index).and_then(|info| info.get_kind().get_source_type());
        let (value, bits) = match instr.get_operand(index) {
            Operand::Int { bits, value } => (value, u32::from(bits).clamp(1, 64)),
            // An immediate with no source type is a 16-bit field.
            operand => (operand.as_imm()?, ty.map_or(16, |ty| ty.get_bit_width().min(64))),
        };
        Some(Constant {
            operand_ref: instr.get_operand_ref(index),
            value,
            bits,
            is_float: ty.is_some_and(|ty| ty.is_float()),
        })
    }

    /// Sets the operand to `value`, truncated to its width.
    fn set_value(self, func: &mut Function, value: i64) {
        let value = sign_extend(u128::from(value as u64 & u64::MAX >> (64 - self.bits)), self.bits) as i64;
        let operand = match func.get_operand(self.operand_ref) {
            Operand::Int { bits, .. } => Operand::Int { bits, value },
            _ => Operand::Imm(value),
        };
        func.set_operand(self.operand_ref, operand);
    }
}

fn list_constants(func: &Function) -> Vec<Constant> {
    let list_instr_constants = |instr: Instr| {
        let is_source = |index: &usize| {
            instr.get_desc().get_operand_info(*index).is_some_and(|info| info.get_kind().get_source_type().is_some())
        };
        let mut indices: Vec<_> = (0..instr.get_explicit_operands().len()).filter(is_source).collect();
        indices.extend(list_sources(instr).iter().map(|source| source.index));
        indices.extend((instr.opcode() == op::G_CONSTANT).then_some(1));
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().filter_map(|index| Constant::from_operand(instr, index)).collect::<Vec<_>>()
    };
    func.iter_all_instrs().flat_map(list_instr_constants).collect()
}

/// Returns a value near `old`, at a boundary, or related to one of `constants`.
fn choose_value(old: Constant, constants: &[Constant], rng: &mut Rng) -> i64 {
    let (bit, other) = (rng.u32(..old.bits), constants[rng.usize(..constants.len())].value);
    let float_value = FLOAT_VALUES[rng.usize(..FLOAT_VALUES.len())];
    match rng.u32(..14) {
        0..6 if old.is_float => encode_float(float_value, old.bits) as i64,
        0..3 => EDGE_VALUES[rng.usize(..EDGE_VALUES.len())],
        3..5 => rng.i64(-16..=64),
        5 => encode_float(float_value, old.bits.max(16).next_power_of_two()) as i64,
        6 | 7 => old.value.wrapping_add(rng.i64(-2..=2)),
        8 => old.value ^ 1 << bit,
        9 => (1i64 << bit).wrapping_add(rng.i64(-1..=1)),
        // A contiguous mask.
        10 => ((u64::MAX >> (63 - bit)) << rng.u32(..old.bits)) as i64,
        11 => [!old.value, old.value.wrapping_neg(), old.value << 1, old.value >> 1][rng.usize(..4)],
        12 => [other, !other, i64::from(old.bits).wrapping_sub(other)][rng.usize(..3)].wrapping_add(rng.i64(-1..=1)),
        _ => rng.i64(..) >> if old.bits == 64 && rng.bool() { 32 } else { 0 },
    }
}

pub fn replace_constant(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let constants = list_constants(func);
    let constant = *rng.choice(&constants)?;
    constant.set_value(func, choose_value(constant, &constants, rng));
    Some(())
}

/// Replaces all occurrences of one value, which preserves a pattern that requires them to be equal.
pub fn replace_equal_constants(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let constants = list_constants(func);
    let chosen = *rng.choice(&constants)?;
    let value = choose_value(chosen, &constants, rng);
    constants.iter().filter(|other| other.value == chosen.value).for_each(|other| other.set_value(func, value));
    Some(())
}

/// Replaces the offset of a memory access with an aligned one that fits every encoding.
pub fn replace_offset(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let accesses = func.iter_all_instrs().filter(|instr| instr.may_load() || instr.may_store());
    let offsets = accesses.filter_map(|instr| instr.get_named_operand_ref(OpName::Offset));
    let offset =
        rng.choice(offsets.filter(|&offset| func.get_operand(offset).as_imm().is_some()).collect::<Vec<_>>())?;
    func.set_operand(offset, 16 * rng.i64(0..16));
    Some(())
}
