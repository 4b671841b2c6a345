//! The state of the pass, and the queries that several folds share.

use mir::analysis::{Analyses, ExecEpochs};
use mir::legality::CandidateInstr;
use mir::target::Flag;
use mir::{BlockId, Function, InstrId, Operand, OperandRef, RegOperand, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Context;

pub(super) type OperandRefs = SmallVec<OperandRef, 8>;

/// The state of the pass. Each fold is a method that returns `Some` if it changed the function.
pub(super) struct FoldOperands<'a> {
    pub(super) func: &'a mut Function,
    pub(super) context: &'a mut Context,
    pub(super) analyses: Analyses,
    /// A cache of the last PHI in each block. The pass neither inserts nor erases a PHI.
    pub(super) last_phis: FxHashMap<BlockId, InstrId>,
}

impl<'a> FoldOperands<'a> {
    pub(super) fn new(func: &'a mut Function, context: &'a mut Context) -> Self {
        FoldOperands { analyses: context.get_analyses(func), func, context, last_phis: FxHashMap::default() }
    }

    /// Returns the operand at `operand_ref` if it still uses `vreg` and a fold may replace it.
    pub(super) fn get_foldable_use(&self, operand_ref: OperandRef, vreg: VReg) -> Option<RegOperand> {
        let user = self
            .func
            .try_get_instr(operand_ref.instr)
            .filter(|user| !user.has_property(Flag::Sdwa) && !user.is_in_bundle())?;
        user.get_reg(operand_ref.index).filter(|used| used.reg == vreg.into() && !Operand::Reg(*used).is_implicit())
    }

    pub(super) fn get_exec_epochs(&self) -> &ExecEpochs {
        self.analyses.get_exec_epochs(self.func)
    }

    /// Returns `Some` and counts `rule` if the context allows another rewrite.
    pub(super) fn should_rewrite(&mut self, rule: &'static str) -> Option<()> {
        self.context.fire(rule).then_some(())
    }

    /// Replaces instruction `id` with `candidate`, if its opcode is available and the context allows it.
    pub(super) fn try_rewrite(&mut self, rule: &'static str, id: InstrId, candidate: CandidateInstr) -> Option<()> {
        candidate.is_available_for(self.func.get_instr(id)).then_some(())?;
        self.should_rewrite(rule).map(|()| candidate.apply_to_instr(self.func, id))
    }
}
