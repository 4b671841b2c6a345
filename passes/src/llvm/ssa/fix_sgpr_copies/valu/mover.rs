//! The worklist loop.

use log::debug;
use mir::{Function, InstrId};

use super::super::legalize::legalize_unmovable_instr;
use super::super::reg_classes::is_copy_like_opcode;
use super::super::scc_def_use::LazySccDefUse;
use super::copies::move_copy_like_to_valu;
use super::expansion::Expansion;
use super::legality::{CarryChainChecker, UnmovableReason};
use super::lowering::{Lowering, apply_lowering, get_lowering};
use super::worklist::Worklist;
use crate::Context;

/// The state that persists between calls of [`ValuMover::move_to_valu`].
#[derive(Default)]
pub(crate) struct ValuMover {
    worklist: Worklist,
    checker: CarryChainChecker,
}

impl ValuMover {
    /// Moves `copies`, and transitively their users, to the VALU. Returns the users that may need a waterfall loop.
    #[must_use]
    pub(crate) fn move_to_valu(
        &mut self,
        func: &mut Function,
        context: &mut Context,
        scc_def_use: &mut LazySccDefUse,
        copies: impl IntoIterator<Item = InstrId>,
    ) -> Vec<InstrId> {
        let mut waterfall_instrs = Vec::new();
        copies.into_iter().for_each(|copy| self.worklist.insert(func, copy));
        while let Some(id) = self.worklist.pop() {
            let Some(opcode) = func.try_get_instr(id).map(|instr| instr.opcode()) else { continue };
            if is_copy_like_opcode(opcode) {
                move_copy_like_to_valu(func, context, scc_def_use, &mut self.worklist, id);
                continue;
            }
            match self.find_legal_lowering(func, scc_def_use, id) {
                Ok(lowering) => {
                    debug!(target: context.pass(), "{}: moves to the VALU", func.get_instr(id));
                    context.count_rewrite("instruction moved to the vector unit");
                    apply_lowering(Expansion::new(func, context, scc_def_use, &mut self.worklist, id), lowering);
                }
                Err(reason) => {
                    debug!(target: context.pass(), "{}: cannot move: {reason}", func.get_instr(id));
                    waterfall_instrs.extend(legalize_unmovable_instr(func, context, scc_def_use, id));
                }
            }
        }
        waterfall_instrs
    }

    fn find_legal_lowering(
        &mut self,
        func: &Function,
        scc_def_use: &mut LazySccDefUse,
        id: InstrId,
    ) -> Result<Lowering, UnmovableReason> {
        let lowering =
            get_lowering(&func.subtarget, func.get_instr(id).opcode()).ok_or(UnmovableReason::NoValuEquivalent)?;
        self.checker.check_movable(func, scc_def_use, id)?;
        Ok(lowering)
    }
}
