//! Propagates the source of a move to each use of its result.

use mir::analysis::{
    Replacement, extract_subreg_constant, get_move_source, is_break_condition_masked, is_foldable_constant,
};
use mir::target::{class, op, reg, sub};
use mir::{InstrId, Operand, OperandRef, RegFlags, RegOperand, VReg};
use smallvec::SmallVec;

use super::state::{FoldOperands, OperandRefs};
use crate::utils::dead_code::erase_dead_defs_if;
use crate::utils::local_scans::is_exec_unchanged_before_use;

impl FoldOperands<'_> {
    /// Folds the move `id` into its users, and erases it if it becomes dead.
    pub(super) fn try_fold_foldable_copy(&mut self, id: InstrId) -> Option<()> {
        self.widen_sgpr_lo16_copy(id);
        let instr = self.func.get_instr(id);
        let (result, value, revision) = (instr.get_dst_vreg()?, get_move_source(instr)?, self.func.revision());
        match value {
            Operand::Reg(source) if source.reg.as_vreg().is_some() || source.reg.as_phys_reg()?.is_constant() => {
                if self.fold_copy_to_agpr_reg_sequence(id).is_some() {
                    return Some(());
                }
                self.propagate_register(id, result, source);
            }
            _ if is_foldable_constant(value) => self.propagate_constant(id, result, value),
            _ => return None,
        }
        self.erase_dead_moves(result);
        if self.func.revision() == revision { self.fold_frame_index_add_copy_to_vgpr(id) } else { Some(()) }
    }

    /// Rewrites a 32-bit copy of the `lo16` subregister of an SGPR as a full copy, because there are no 16-bit SGPRs.
    fn widen_sgpr_lo16_copy(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        let (dst, source) = instr.as_copy().filter(|(_, source)| source.sub == sub::LO16)?;
        let operand_ref = instr.get_operand_ref(1);
        [dst, source]
            .iter()
            .all(|operand| self.func.get_reg_class(operand.reg) == Some(class::SREG_32))
            .then_some(())?;
        self.should_rewrite("whole-scalar")
            .map(|()| self.func.set_operand(operand_ref, RegOperand { sub: dst.sub, ..source }))
    }

    fn propagate_register(&mut self, mov: InstrId, result: VReg, source: RegOperand) {
        let uses: OperandRefs = self.func.iter_uses(result).collect();
        for operand_ref in uses {
            // The def of `source` need not dominate an `undef` use.
            let is_foldable = |used: RegOperand| used.sub.is_none() && !used.has_flags(RegFlags::UNDEF);
            if self.get_foldable_use(operand_ref, result).is_some_and(is_foldable) {
                self.fold_register(mov, operand_ref, source);
            }
        }
    }

    fn fold_register(&mut self, mov: InstrId, operand_ref: OperandRef, source: RegOperand) -> Option<()> {
        let (def, user) = (self.func.get_instr(mov), self.func.get_instr(operand_ref.instr));
        // A VGPR copy of an SGPR keeps each lane's value after that lane exits a loop, whereas the SGPR does not.
        let preserves_source = || match def.get_block() == user.get_block() {
            true => self.analyses.preserves_vector_uses(def),
            false => self.get_exec_epochs().preserves_uses(def, user.get_block()),
        };
        (self.func.is_sgpr(def.get_dst()?.reg) || preserves_source()).then_some(())?;
        if source
            .reg
            .as_vreg()
            .is_some_and(|new| !is_break_condition_masked(self.func, operand_ref, Replacement::Register(new)))
        {
            return None;
        }
        let has_no_implicit_operands = def.operands().len() == def.get_explicit_operands().len();
        let is_exec_unchanged = || {
            !def.reads_register(reg::EXEC) || source.reg.as_vreg().is_none() || is_exec_unchanged_before_use(def, user)
        };
        match user.opcode() {
            op::COPY if has_no_implicit_operands => self.fold_reg_into_copy(operand_ref, source),
            _ if is_exec_unchanged() => self
                .fold_uniform_readlane(mov, operand_ref, source.into())
                .or_else(|| self.fold_operand(operand_ref, source.into())),
            _ => None,
        }
    }

    fn propagate_constant(&mut self, mov: InstrId, result: VReg, value: Operand) {
        if value.as_imm().is_some() {
            let users: SmallVec<InstrId, 8> =
                self.func.iter_uses(result).map(|operand_ref| operand_ref.instr).collect();
            for user in users {
                self.try_constant_fold_op(user);
            }
        }
        // The worklist is a stack, so the uses of a `REG_SEQUENCE` are visited before the next use of the move.
        let mut worklist: SmallVec<(OperandRef, VReg, Operand), 8> = SmallVec::new();
        for operand_ref in self.func.iter_uses(result).collect::<OperandRefs>() {
            let part =
                self.get_foldable_use(operand_ref, result).and_then(|used| extract_subreg_constant(value, used.sub));
            worklist.extend(part.map(|part| (operand_ref, result, part)));
            while let Some((operand_ref, used_vreg, part)) = worklist.pop() {
                if self.get_foldable_use(operand_ref, used_vreg).is_none() {
                    continue;
                }
                match self.func.get_instr(operand_ref.instr).opcode() {
                    op::REG_SEQUENCE => {
                        let uses = self.fold_splat_and_collect_subreg_uses(operand_ref).unwrap_or_default();
                        worklist.extend(
                            uses.into_iter().rev().map(|(operand_ref, used_vreg)| (operand_ref, used_vreg, part)),
                        );
                    }
                    _ => _ = self.fold_constant(mov, operand_ref, part),
                }
            }
        }
    }

    fn fold_constant(&mut self, mov: InstrId, operand_ref: OperandRef, value: Operand) -> Option<()> {
        if self.func.get_instr(operand_ref.instr).opcode() == op::COPY {
            return self.fold_constant_into_copy(operand_ref, value);
        }
        self.fold_frame_index(operand_ref, value)
            .or_else(|| self.fold_uniform_readlane(mov, operand_ref, value))
            .or_else(|| self.fold_operand(operand_ref, value))?;
        if value.as_imm().is_some() {
            self.try_constant_fold_op(operand_ref.instr);
        }
        Some(())
    }

    /// Erases the dead suffix of the chain of moves that defines `vreg`, including a `REG_SEQUENCE` that starts the
    /// chain.
    fn erase_dead_moves(&mut self, vreg: VReg) {
        let mut next_in_chain = Some(vreg);
        erase_dead_defs_if(self.func, SmallVec::from([vreg]), |def| {
            // An implicit use of a move is not part of the chain.
            if next_in_chain.is_none_or(|vreg| def.find_def_index(vreg).is_none()) {
                return false;
            }
            let source = get_move_source(def);
            next_in_chain = source.and_then(Operand::as_vreg);
            (source.is_some() || def.opcode() == op::REG_SEQUENCE)
                && def.iter_defs().count() == 1
                && self.context.fire("unread-move")
        });
    }
}
