//! The conversions that a copy between two kinds of register performs.

use smallvec::SmallVec;

use super::arithmetic::{compute_scalar_result, map_sources};
use crate::RegOperand;
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::run::SccCopySemantics;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{LaneMask, Shadow, Value, Word, extract_bits, insert_bits, make_constant};
use crate::semantics::{Op, Operation, Signedness};
use crate::target::reg;

/// The conversion that a copy performs.
pub(crate) enum CopyKind {
    ToScc,
    /// From SCC to a register of more than one bit.
    FromScc,
    ConditionToMask,
    /// The condition becomes 0 or -1.
    ConditionToVector,
    MaskToCondition,
    /// The condition is whether the lane's value is nonzero.
    VectorToCondition,
    /// The bits are copied unchanged.
    Plain,
}

pub(crate) fn classify_copy(registers: &impl RegisterAccess, target: RegOperand, source: RegOperand) -> CopyKind {
    let is_mask = |reg: RegOperand| {
        registers.get_register_kind(reg.reg) == RegisterKind::Scalar
            && registers.get_operand_bits(reg) >= 32
            && reg.reg.as_vreg().is_none_or(|vreg| registers.get_function().get_reg_class(vreg).is_some())
    };
    match (registers.get_register_kind(source.reg), registers.get_register_kind(target.reg)) {
        _ if target.reg == reg::SCC.into() => CopyKind::ToScc,
        _ if source.reg == reg::SCC.into() && registers.get_operand_bits(target) > 1 => CopyKind::FromScc,
        (RegisterKind::Condition, _) if is_mask(target) => CopyKind::ConditionToMask,
        (RegisterKind::Condition, RegisterKind::Vector) => CopyKind::ConditionToVector,
        (_, RegisterKind::Condition) if is_mask(source) => CopyKind::MaskToCondition,
        (RegisterKind::Vector, RegisterKind::Condition) if registers.get_function().is_boolean(target.reg) => {
            CopyKind::VectorToCondition
        }
        _ => CopyKind::Plain,
    }
}

/// Returns the value that a copy from `source` writes to `target`.
pub(super) fn evaluate_copy(registers: &mut RegisterFile, target: RegOperand, source: RegOperand) -> Value {
    let (source_bits, target_bits) = (registers.get_operand_bits(source), registers.get_operand_bits(target));
    let splat_bit = |word: &Word| {
        extract_bits(
            &vec![word.map_bits_and_shadow(u32::wrapping_neg); target_bits.div_ceil(32) as usize],
            0,
            target_bits,
        )
    };
    match classify_copy(registers, target, source) {
        CopyKind::ToScc => SmallVec::from([evaluate_copy_to_scc(registers, source)]),
        CopyKind::FromScc => {
            let flag = registers.read_register(source).swap_remove(0);
            let mut value = if registers.scc_copy == SccCopySemantics::Mask {
                splat_bit(&flag)
            } else {
                make_constant(0, target_bits)
            };
            insert_bits(&mut value, 0, 1, &[flag]);
            value
        }
        CopyKind::ConditionToMask => registers.read_mask(source.into()).to_words(target_bits),
        CopyKind::ConditionToVector => splat_bit(&registers.read_register_per_lane(source)[0]),
        CopyKind::MaskToCondition => SmallVec::from([registers.read_mask(source.into()).to_condition(registers.exec)]),
        CopyKind::VectorToCondition => SmallVec::from([test_nonzero(&registers.read_register(source))]),
        CopyKind::Plain => {
            let value = read_copy_source(registers, source, registers.get_register_kind(target.reg));
            registers.resize_value(value, source_bits, target_bits)
        }
    }
}

/// Reads `source` for a copy to a register of `target_kind`. A vector-to-scalar copy defines only the active lanes.
pub(super) fn read_copy_source(registers: &mut RegisterFile, source: RegOperand, target_kind: RegisterKind) -> Value {
    if target_kind != RegisterKind::Scalar {
        return registers.read_register(source);
    }
    let mut value = registers.read_register_per_lane(source);
    if registers.get_register_kind(source.reg) != RegisterKind::Scalar {
        value.iter_mut().for_each(|word| word.shadow.undefined_lanes |= !registers.exec);
    }
    value
}

fn test_nonzero(value: &[Word]) -> Word {
    let any = value
        .iter()
        .fold(Word::new_uniform(0), |any, word| any.zip_lanes(word, |any, word| any | u32::from(word != 0)));
    any.clone().with_shadow(any.shadow.propagate_to_all_bits())
}

fn evaluate_copy_to_scc(registers: &mut RegisterFile, source: RegOperand) -> Word {
    let value = registers.read_register(source);
    let is_lane_dependent = value.iter().any(|word| word.as_uniform().is_none() || word.shadow.undefined_lanes != 0);
    if registers.scc_copy == SccCopySemantics::Bit || registers.get_operand_bits(source) == 1 {
        return test_nonzero(&value);
    }
    let mask = LaneMask::from_words(&value).restrict_to_lanes(registers.exec);
    if is_lane_dependent {
        return LaneMask { undefined: mask.undefined | !registers.exec, ..mask }.to_condition(registers.exec);
    }
    let is_undefined = mask.undefined != 0 && mask.bits & !mask.undefined == 0;
    Word::new_uniform((mask.bits != 0).into()).with_shadow(Shadow {
        undefined_bits: is_undefined.into(),
        undefined_lanes: 0,
        taint: mask.taint,
    })
}

/// Returns the value of `source`, which is poison unless it is the extension of its low `bits` bits.
pub(super) fn evaluate_assert_ext(
    registers: &mut RegisterFile,
    source: RegOperand,
    sign: Signedness,
    bits: u32,
) -> Value {
    let (mut value, width) = (registers.read_register(source), registers.get_operand_bits(source));
    if registers.models_poison && (1..width).contains(&bits) && width <= 128 {
        let extend = Operation { result_bits: width, ..Operation::new(Op::Extend(sign), bits) };
        let sources = [value.clone(), Value::new(), Value::new()];
        let is_violated = |sources: [u128; 3]| (compute_scalar_result(&extend, sources) != sources[0]).into();
        let poison_lanes = map_sources(&sources, 0..64, 1, is_violated)[0].compute_nonzero_lanes();
        value.iter_mut().for_each(|word| word.shadow.undefined_lanes |= poison_lanes);
    }
    value
}
