//! How an opcode encodes an operation: its source operands, its immediate fields, and the subtargets that use it.

use mir::InstrBuilder;
use mir::semantics::{Op, OpcodeSemantics};
use mir::target::{Flag, InstrDesc, OpName, Opcode, Subtarget, feature, op};

/// Returns true if `subtarget` has `opcode` and can use it for `op`.
pub(super) fn is_selectable(subtarget: &Subtarget, op: Op, opcode: Opcode) -> bool {
    let has_forwarding_bug = || subtarget.has_feature(feature::MAD_INTRA_FWD_BUG);
    // The assembler accepts both the `_t16` and the `_fake16` form, but a function must use only one of them.
    let has_register_model = || opcode.name().contains("_t16") == subtarget.uses_true16();
    subtarget.can_encode(opcode)
        && (!opcode.has_property(Flag::True16) || has_register_model())
        && match opcode {
            // Before gfx8, integer instructions ignore the clamp bit.
            _ if matches!(op, Op::AddSat(_) | Op::SubSat(_)) => subtarget.has_feature(feature::INT_CLAMP_INSTS),
            // The `_gfx11` forms have an early-clobber result, which works around the bug.
            op::V_MAD_U64_U32_e64 | op::V_MAD_I64_I32_e64 => !has_forwarding_bug(),
            op::V_MAD_U64_U32_gfx11_e64 | op::V_MAD_I64_I32_gfx11_e64 => has_forwarding_bug(),
            _ => true,
        }
}

/// Returns an instruction of `desc` with the immediate fields that make it compute `op`.
pub(crate) fn create_template(op: Op, desc: InstrDesc) -> InstrBuilder {
    let template = InstrBuilder::new(desc);
    match op {
        Op::AddSat(_) | Op::SubSat(_) => template.with_operand(OpName::Clamp, 1),
        Op::BitOp3(truth_table) => template.with_operand(OpName::Bitop3, i64::from(truth_table)),
        _ => template,
    }
}

/// Returns the operand index of each source of `desc`, in the order of its [`Op`]. An implicit source has no index.
pub(crate) fn get_source_indices(desc: InstrDesc) -> Option<[Option<usize>; 3]> {
    let semantics = OpcodeSemantics::from_opcode(desc.opcode())?;
    let mut indices = OpName::SOURCES.map(|name| desc.get_operand_index(name));
    if matches!(semantics.op, Op::SetBit(_)) {
        indices[1] = desc.iter_operands().position(|info| info.get_tied_def().is_some());
    }
    if semantics.is_reversed {
        indices.swap(0, 1);
    }
    Some(indices)
}
