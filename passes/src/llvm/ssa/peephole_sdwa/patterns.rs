//! Recognizes the instructions that only extract or insert a byte or a half.

use mir::analysis::{DemandedBits, get_move_source};
use mir::semantics::{Alu, Op, Signedness, UnusedBits};
use mir::target::{Flag, OpName, family};
use mir::{Function, Instr, InstrId, Operand, RegOperand, VReg};

use super::fields::{Field, UNUSED_PAD};

/// An instruction whose work an SDWA operand of another instruction can do.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    pub(super) instr: InstrId,
    pub(super) result: VReg,
    /// The register that the field is extracted from, or whose low bits are inserted.
    pub(super) source: RegOperand,
    pub(super) field: Field,
    pub(super) kind: SelectionKind,
    /// True if the SDWA operand differs from `result` in the high half, which is not demanded.
    pub(super) changes_high_half: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SelectionKind {
    /// Extends the field of the source.
    Extract(Signedness),
    /// Shifts the source into the field, and clears the other bits.
    Insert,
    /// ORs the source, which is zero outside the field, with this register, which is zero inside it.
    Merge(RegOperand),
}

fn get_constant(func: &Function, operand: Operand) -> Option<u32> {
    let value = match operand {
        Operand::Reg(used) => get_move_source(func.get_vreg_def(used.as_full_vreg()?)?)?,
        _ => operand,
    };
    Some(value.as_imm()? as u32)
}

/// Returns the field that the def of `operand` writes, if it is an SDWA instruction that clears the other bits.
fn find_padded_field(func: &Function, operand: Operand) -> Option<Field> {
    let vreg = operand.as_reg().filter(|used| used.reads_reg())?.as_full_vreg()?;
    let def = func.get_vreg_def(vreg).filter(|def| def.get_dst_vreg() == Some(vreg))?;
    (def.get_named_operand(OpName::DstUnused)? == UNUSED_PAD.into() && !has_unknown_clamp(def))
        .then(|| Field::from_operand(def, OpName::DstSel))?
}

/// Returns true if `instr` has a clamp whose interaction with the selectors is not modeled.
pub(super) fn has_unknown_clamp(instr: Instr) -> bool {
    instr.get_named_imm(OpName::Clamp) != 0 && Alu::from_instr(instr).is_none()
}

/// Returns true if the registers of `instr` behave as in SSA form: each has one def, earlier in the block for a use,
/// and the users of `result` come later in the block.
fn is_local_single_assignment(instr: Instr, result: VReg) -> bool {
    let func = instr.func;
    let is_defined_before = |vreg| func.get_vreg_def(vreg).is_some_and(|def| def.is_before(instr));
    func.count_defs(result) == 1
        && instr.iter_uses().filter_map(|used| used.reg.as_vreg()).all(is_defined_before)
        && func.iter_users(result).all(|user| instr.is_before(user))
}

impl Selection {
    pub(super) fn from_instr(instr: Instr) -> Option<Selection> {
        use SelectionKind::*;
        use family::*;
        let is_candidate = matches!(
            instr.get_family(),
            V_LSHRREV_B32
                | V_ASHRREV_I32
                | V_LSHLREV_B32
                | V_LSHRREV_B16
                | V_ASHRREV_I16
                | V_LSHLREV_B16
                | V_BFE_I32
                | V_BFE_U32
                | V_AND_B32
                | V_OR_B32
        ) || instr.has_property(Flag::OpSel);
        (is_candidate && !instr.has_property(Flag::Sdwa) && !instr.is_in_bundle()).then_some(())?;
        let (func, result) = (instr.func, instr.get_dst_vreg()?);
        let alu = Alu::from_instr(instr).filter(|alu| alu.has_no_modifiers() && alu.sources.len() >= 2)?;
        let (bits, [a, b]) = (alu.operation.bits, [0, 1].map(|position| alu.sources[position].operand));
        let get_high_field = || {
            get_constant(func, b)
                .filter(|amount| (bits / 2..bits).contains(amount))
                .and_then(|amount| Field::new(amount, bits - amount))
        };
        // SDWA extends the sign to 32 bits, whereas a 16-bit shift may clear the high half.
        let changes_high_half = alu.get_op() == Op::Ashr && alu.result?.unused_bits == UnusedBits::Zero && bits < 32;
        let (source, field, kind) = match alu.get_op() {
            Op::Lshr => (a, get_high_field()?, Extract(Signedness::Unsigned)),
            Op::Ashr => {
                let clears_used_bits = changes_high_half && DemandedBits::compute(func, result).bits >> 16 != 0;
                (a, get_high_field().filter(|_| !clears_used_bits)?, Extract(Signedness::Signed))
            }
            Op::Shl => (a, get_high_field()?, Insert),
            Op::Bfe(sign) => {
                (a, Field::new(get_constant(func, b)?, get_constant(func, alu.sources[2].operand)?)?, Extract(sign))
            }
            Op::And if bits == 32 => {
                let (source, mask) =
                    get_constant(func, a).map(|mask| (b, mask)).or_else(|| Some((a, get_constant(func, b)?)))?;
                (
                    source,
                    Field::new(0, mask.trailing_ones()).filter(|field| mask >> field.width == 0)?,
                    Extract(Signedness::Unsigned),
                )
            }
            Op::Or if bits == 32 => {
                let (field, other) = (find_padded_field(func, a)?, find_padded_field(func, b)?);
                (a, Some(field).filter(|field| !field.overlaps_field(other))?, Merge(b.as_reg()?))
            }
            _ => return None,
        };
        let source = source.as_reg().filter(|source| source.reg.as_vreg().is_some())?;
        [source, result.into()].iter().all(|&operand| func.get_bit_width(operand) == Some(32)).then_some(())?;
        (func.is_ssa() || is_local_single_assignment(instr, result) && !matches!(kind, Merge(_))).then_some(())?;
        Some(Selection { instr: instr.id, result, source, field, kind, changes_high_half })
    }

    /// Returns the def of the source of an insertion, if nothing else uses it.
    pub(super) fn find_source_def(self, func: &Function) -> Option<Instr<'_>> {
        let vreg = self.source.as_full_vreg().filter(|&vreg| func.count_uses(vreg) == 1 && self.source.reads_reg())?;
        func.get_vreg_def(vreg).filter(|def| def.get_dst_vreg() == Some(vreg))
    }
}
