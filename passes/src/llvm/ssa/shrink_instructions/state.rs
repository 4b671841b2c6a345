//! The state of the pass, and the edits that several rewrites share.

use mir::legality::CandidateInstr;
use mir::{Function, InstrId, Reg, VReg};
use rustc_hash::FxHashMap;

use crate::Context;

pub(super) struct ShrinkInstructions<'a> {
    pub(super) func: &'a mut Function,
    pub(super) context: &'a mut Context,
    pub(super) is_post_ra: bool,
    /// The latest hint for each register. They are applied at the end, so that a function that already has them keeps
    /// its revision.
    pub(super) hints: FxHashMap<VReg, Reg>,
}

impl ShrinkInstructions<'_> {
    pub(super) fn try_rewrite(&mut self, rule: &'static str, id: InstrId, candidate: CandidateInstr) -> Option<()> {
        (candidate.is_available_for(self.func.get_instr(id)) && self.context.fire(rule))
            .then(|| candidate.apply_to_instr(self.func, id))
    }

    pub(super) fn commute_instr(&mut self, id: InstrId) -> Option<()> {
        self.try_rewrite("commuted", id, CandidateInstr::build_commuted_instr(self.func.get_instr(id).into())?)
    }

    pub(super) fn set_allocation_hint(&mut self, reg: Reg, preferred_reg: Reg) {
        self.hints.extend(reg.as_vreg().map(|vreg| (vreg, preferred_reg)));
    }
}
