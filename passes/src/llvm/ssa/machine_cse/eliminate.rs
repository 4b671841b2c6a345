//! The CSE walk: looks up each candidate among the available expressions, and replaces it if that is legal.

use mir::analysis::{Analyses, DominatorTree, ExecEpochs};
use mir::legality::CandidateInstr;
use mir::target::OpName;
use mir::{BlockId, Function, InstrId};

use super::available::AvailableExprs;
use super::candidates::{is_cse_candidate, may_have_duplicate};
use super::physical::PhysRegRefs;
use super::{copies, profit};
use crate::Context;
use crate::utils::motion::WrittenUnits;
use crate::utils::reuse::Reuse;

struct MachineCse<'a> {
    func: &'a mut Function,
    context: &'a mut Context,
    dominators: &'a DominatorTree,
    exec_epochs: &'a ExecEpochs,
    written_units: WrittenUnits,
    available: AvailableExprs,
}

/// Eliminates the redundant instructions in the blocks of `order`, a preorder of the dominator tree.
pub(super) fn perform_cse(func: &mut Function, context: &mut Context, analyses: &Analyses, order: &[BlockId]) {
    let (dominators, exec_epochs) = (analyses.get_dominators(func), analyses.get_exec_epochs(func));
    let written_units = WrittenUnits::compute(func);
    let available = AvailableExprs::new(func);
    let mut cse = MachineCse { func, context, dominators, exec_epochs, written_units, available };
    let mut candidates = Vec::new();
    for &block in order {
        // A visit may also erase copies, including later ones if a register is used before its def.
        candidates.extend(cse.func.iter_instrs(block).filter(|&instr| is_cse_candidate(instr)).map(|instr| instr.id));
        candidates.drain(..).for_each(|id| cse.visit_instr(id));
    }
}

impl MachineCse<'_> {
    fn visit_instr(&mut self, id: InstrId) {
        let mut available_id = self.find_available_instr(id);
        if available_id.is_none()
            && copies::perform_trivial_copy_propagation(self.func, self.context, self.exec_epochs, id)
        {
            available_id = self.find_available_instr(id);
        }
        let available_id = available_id.or_else(|| self.find_commuted_instr(id));
        if available_id.and_then(|earlier| self.try_eliminate_instr(earlier, id)).is_none() {
            self.available.insert_instr(self.func.get_instr(id));
        }
    }

    fn find_available_instr(&mut self, id: InstrId) -> Option<InstrId> {
        let instr = Some(self.func.get_instr(id)).filter(|&instr| may_have_duplicate(instr))?;
        self.available.find_dominating_instr(instr.into(), instr.get_block(), self.dominators)
    }

    /// Returns an available instruction that is identical to `id` when commuted, and commutes `id` if there is one.
    fn find_commuted_instr(&mut self, id: InstrId) -> Option<InstrId> {
        let instr = self.func.get_instr(id);
        let may_move_literal = instr.get_named_operand(OpName::Src1)?.as_reg().is_none();
        (may_move_literal || may_have_duplicate(instr)).then_some(())?;
        let commuted = CandidateInstr::build_commuted_instr(instr.into())?;
        let available_id =
            self.available.find_dominating_instr(commuted.as_view(self.func), instr.get_block(), self.dominators);
        // Canonicalize a literal to `src0`, so that equivalent instructions become identical.
        let moves_literal = || commuted.as_view(self.func).has_literal_in_src0();
        if (available_id.is_some() || moves_literal()) && self.context.fire("commuted") {
            commuted.apply_to_instr(self.func, id);
            return available_id;
        }
        None
    }

    /// Replaces `later` with `earlier`, if that is legal and profitable.
    fn try_eliminate_instr(&mut self, earlier: InstrId, later: InstrId) -> Option<()> {
        let (first, second) = (self.func.get_instr(earlier), self.func.get_instr(later));
        let phys_reg_refs = PhysRegRefs::from_instr(second, &self.written_units, self.exec_epochs)?;
        phys_reg_refs.is_unclobbered_between(first, second).then_some(())?;
        let reuse = Reuse::plan(first, second, self.exec_epochs)?;
        let is_profitable =
            reuse.iter_replacements().all(|(old, new)| profit::is_profitable_to_cse(first, new, second, old));
        (is_profitable && self.context.fire("reused")).then_some(())?;
        phys_reg_refs.extend_live_defs(self.func, earlier, later);
        reuse.apply(self.func);
        Some(())
    }
}
