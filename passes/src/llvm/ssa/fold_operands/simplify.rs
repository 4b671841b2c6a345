//! Constant folding and algebraic simplification.

use mir::analysis::get_constant_operand;
use mir::legality::CandidateInstr;
use mir::semantics::{Alu, Op, OpcodeSemantics, get_low_bits_mask};
use mir::target::{Flag, OpName, family, op};
use mir::{Instr, InstrBuilder, InstrId, Operand, RegFlags};
use smallvec::SmallVec;

use super::state::FoldOperands;

fn get_imm_or_materialized_imm(instr: Instr, operand: Operand) -> Option<i64> {
    get_constant_operand(instr.func, operand)?.as_imm()
}

/// Builds a move of `value` to the result of `instr`.
fn build_move_replacement(instr: Instr, value: Operand) -> Option<CandidateInstr> {
    let dst = instr.get_dst()?;
    let opcode = match instr.func.get_bit_width(dst)? {
        64 => op::V_MOV_B64_PSEUDO,
        _ if instr.has_property(Flag::Salu) => op::S_MOV_B32,
        _ => op::V_MOV_B32_e32,
    };
    Some(CandidateInstr::new(instr.func, &instr.func.build_instr(opcode).add_operand(dst).add_operand(value)))
}

/// Builds a copy of `value` to the result of `instr`, or a move if `value` is not a register.
fn build_copy_replacement(instr: Instr, value: Operand) -> Option<CandidateInstr> {
    let Operand::Reg(source) = value else { return build_move_replacement(instr, value) };
    Some(CandidateInstr::new(instr.func, &InstrBuilder::build_copy(instr.get_dst()?, source)))
}

/// Returns the move or copy that is equivalent to the 32-bit logic or shift `instr`, given its constant sources.
fn simplify_bitwise_op(instr: Instr) -> Option<CandidateInstr> {
    let operation = OpcodeSemantics::from_opcode(instr.opcode())?.op;
    (operation.is_bitwise() || matches!(operation, Op::Shl | Op::Lshr | Op::Ashr)).then_some(())?;
    let has_e32_form = instr.has_property(Flag::Salu) || instr.get_desc().get_operand_index(OpName::Src2).is_none();
    let is_ordinary_alu =
        !instr.opcode().has_any_property(&[Flag::Sdwa, Flag::Terminator, Flag::Compare, Flag::MoveImm]);
    (has_e32_form && is_ordinary_alu && instr.iter_defs().skip(1).all(|def| def.has_flags(RegFlags::DEAD)))
        .then_some(())?;
    let alu = Alu::from_instr(instr)
        .filter(|alu| alu.get_source_element_bits() == 32 && alu.has_no_modifiers() && alu.get_op() != Op::Mov)?;
    let constants: SmallVec<_, 3> =
        alu.sources.iter().map(|source| get_imm_or_materialized_imm(instr, source.operand)).collect();
    let evaluate_with = |unknown: u128| {
        let values: SmallVec<_, 3> =
            constants.iter().map(|known| known.map_or(unknown, |constant| constant as u128)).collect();
        Some(alu.evaluate(instr.func, &values)?.value)
    };
    let (known, unknown) = match constants[..] {
        [Some(_)] | [Some(_), Some(_)] => {
            return build_move_replacement(instr, Operand::Imm((evaluate_with(0)? as i32).into()));
        }
        _ if !matches!(alu.get_op(), Op::And | Op::Or | Op::Xor) => return None,
        [Some(_), None] => (alu.sources[0].operand, alu.sources[1].operand),
        [None, Some(_)] => (alu.sources[1].operand, alu.sources[0].operand),
        _ => return None,
    };
    // Each result bit depends on one bit of the unknown source, so evaluating all zeros and all ones is exhaustive.
    match (evaluate_with(0)?, evaluate_with(get_low_bits_mask(32))?) {
        (0, ones) if ones == get_low_bits_mask(32) => build_copy_replacement(instr, unknown),
        (first, second) if first == second => build_move_replacement(instr, known),
        _ => None,
    }
}

impl FoldOperands<'_> {
    /// Evaluates logic and shifts on constants, and simplifies logic with 0 or -1.
    pub(super) fn try_constant_fold_op(&mut self, id: InstrId) -> Option<()> {
        let instr = Some(self.func.get_instr(id)).filter(|instr| !instr.is_in_bundle())?;
        self.try_rewrite("evaluated", id, simplify_bitwise_op(instr)?)
    }

    /// Folds `c ? x : x` to `x`.
    pub(super) fn try_fold_cndmask(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        matches!(instr.get_family(), family::V_CNDMASK_B32 | family::V_CNDMASK_B64_PSEUDO).then_some(())?;
        (!instr.opcode().has_any_property(&[Flag::Dpp, Flag::Sdwa]) && !instr.has_modifiers()).then_some(())?;
        let (first, second) = (instr.get_named_operand(OpName::Src0)?, instr.get_named_operand(OpName::Src1)?);
        (!first.is_undef() || second.is_undef()).then_some(())?;
        let are_equal = first.is_same_as(second)
            || get_imm_or_materialized_imm(instr, first)? == get_imm_or_materialized_imm(instr, second)?;
        self.try_rewrite("equal-arms", id, build_copy_replacement(instr, first).filter(|_| are_equal)?)
    }

    /// Folds `0xffff & x` to `x` if the def of `x` zeroes the high 16 bits.
    pub(super) fn try_fold_zero_high_bits(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        (get_imm_or_materialized_imm(instr, instr.get_named_operand(OpName::Src0)?)? == 0xffff).then_some(())?;
        let source = instr.get_named_operand(OpName::Src1).filter(|source| !source.is_undef())?;
        let (result, source) = (instr.get_dst_vreg()?, source.as_reg()?.as_full_vreg()?);
        let def = self.func.get_vreg_def(source).filter(|def| self.func.subtarget.zeroes_high_half(def.opcode()))?;
        Alu::from_instr(def)
            .and_then(|alu| alu.result)
            .is_none_or(|result_field| result_field.offset == 0)
            .then_some(())?;
        self.get_exec_epochs().has_run_in_active_lanes(def, instr).then_some(())?;
        let was_last_use = instr.iter_uses().any(|used| used.reg == source.into() && used.has_flags(RegFlags::KILL));
        self.should_rewrite("zeroed-half")?;
        self.func.erase(id);
        self.func.replace_reg_with(result, source);
        if !was_last_use {
            self.func.clear_kill_flags(source);
        }
        Some(())
    }
}
