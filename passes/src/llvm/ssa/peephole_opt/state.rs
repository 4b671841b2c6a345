//! The state of the pass.

use std::cell::OnceCell;

use mir::analysis::Analyses;
use mir::target::{PhysReg, SubReg};
use mir::{Function, InstrId, Reg, VReg};
use rustc_hash::FxHashMap;

use crate::Context;
use crate::utils::motion::WrittenUnits;
use crate::utils::reuse::Reuse;

/// The state of the pass. Each rewrite is a method that returns `Some` if it handled the instruction.
pub(super) struct PeepholeOpt<'a> {
    pub(super) func: &'a mut Function,
    pub(super) context: &'a mut Context,
    pub(super) analyses: Analyses,
    written_units: OnceCell<WrittenUnits>,
    /// The first copy of each register and subregister in the current block.
    pub(super) copies: FxHashMap<(Reg, SubReg), InstrId>,
    /// The values of the move-immediates in the current block.
    pub(super) constants: FxHashMap<VReg, i64>,
}

impl<'a> PeepholeOpt<'a> {
    pub(super) fn new(func: &'a mut Function, context: &'a mut Context) -> Self {
        let (written_units, copies, constants) = Default::default();
        PeepholeOpt { analyses: context.get_analyses(func), func, context, written_units, copies, constants }
    }

    pub(super) fn start_block(&mut self) {
        (self.copies, self.constants) = Default::default();
    }

    /// Returns true if `reg` has the same value throughout the function.
    pub(super) fn is_constant_reg(&self, reg: PhysReg) -> bool {
        let get_written_units = || self.written_units.get_or_init(|| WrittenUnits::compute(self.func));
        reg.is_constant() || self.func.is_reserved(reg) && get_written_units().is_constant(self.func, reg)
    }

    /// Returns `Some` and counts `rule` if the context allows another rewrite.
    pub(super) fn should_rewrite(&mut self, rule: &'static str) -> Option<()> {
        self.context.fire(rule).then_some(())
    }

    /// Erases instruction `later`, and replaces its result with that of the identical `earlier` of the same class.
    pub(super) fn reuse_result(&mut self, rule: &'static str, earlier: InstrId, later: InstrId) -> Option<()> {
        let (first, second) = (self.func.get_instr(earlier), self.func.get_instr(later));
        let [first_class, second_class] = [first, second].map(|instr| self.func.get_reg_class(instr.get_dst_vreg()?));
        (first_class? == second_class? && second.iter_defs().count() == 1).then_some(())?;
        let reuse = Reuse::plan(first, second, self.analyses.get_exec_epochs(self.func))?;
        self.should_rewrite(rule).map(|()| reuse.apply(self.func))
    }
}
