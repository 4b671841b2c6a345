//! `si-fold-operands`: folds the source of a copy or move into the users of its result.

mod accumulators;
mod copies;
mod frame;
mod operand;
mod output_modifiers;
mod packed;
mod propagate;
mod simplify;
mod splat;
mod state;

use mir::analysis::{compute_depth_first_order, get_move_source};
use mir::target::{Flag, op, reg};
use mir::{BlockId, Diagnostic, Function, InstrId, Operand};

use crate::{Context, Effect, Pass, Stage};
use state::FoldOperands;

pub(crate) const PASS: Pass = Pass {
    name: "si-fold-operands",
    summary: "Fold constants and copies into their users",
    needs: Stage::SSA.union(Stage::SELECTED).union(Stage::LEGAL_COPIES),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let blocks = compute_depth_first_order(func);
    let mut pass = FoldOperands::new(func, context);
    for block in blocks {
        pass.visit_block(block);
    }
    Ok(())
}

impl FoldOperands<'_> {
    fn visit_block(&mut self, block: BlockId) {
        let mut known_m0_value = None;
        let mut next = self.func.iter_instrs(block).next().map(|instr| instr.id);
        while let Some(instr) = next.and_then(|id| self.func.try_get_instr(id)) {
            let (id, is_in_bundle) = (instr.id, instr.is_in_bundle());
            next = instr.get_next_instr().map(|next| next.id);
            if instr.has_property(Flag::Call) || instr.find_def_index(reg::M0).is_some() {
                known_m0_value = self.visit_m0_def(id, known_m0_value);
            } else if !is_in_bundle {
                self.visit_instr(id);
            }
        }
        self.try_optimize_agpr_phis(block);
    }

    fn visit_instr(&mut self, id: InstrId) -> Option<()> {
        self.try_fold_cndmask(id);
        let instr = self.func.get_instr(id);
        match instr.opcode() {
            op::V_AND_B32_e32 | op::V_AND_B32_e64 => self.try_fold_zero_high_bits(id),
            op::REG_SEQUENCE => self.try_fold_reg_sequence(id),
            op::PHI => self.try_fold_phi_agpr(id),
            _ if instr.may_load() => self.try_fold_load(id),
            _ if get_move_source(instr).is_some() => self.try_fold_foldable_copy(id),
            _ => self.try_fold_omod(id).or_else(|| self.try_fold_clamp(id)),
        }
    }

    /// Erases the M0 def `id` if it writes `known_value` again. Returns the known value of M0 after it.
    fn visit_m0_def(&mut self, id: InstrId, known_value: Option<Operand>) -> Option<Operand> {
        let instr =
            Some(self.func.get_instr(id)).filter(|instr| instr.iter_defs().count() == 1 && !instr.is_in_bundle())?;
        let value = get_move_source(instr).filter(|value| value.as_phys_reg().is_none())?;
        if known_value.is_some_and(|known_value| known_value.can_replace(value)) && self.context.fire("repeated-m0") {
            self.func.erase(id);
        }
        Some(value)
    }
}
