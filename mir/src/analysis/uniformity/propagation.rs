//! Propagates divergence from its sources to a fixed point.

use fixedbitset::FixedBitSet;

use super::sources;
use super::sync_dependence::{DivergenceDescriptor, SyncDependenceAnalysis};
use crate::target::Flag;
use crate::{BlockId, Function, Instr, VReg};

/// The virtual registers whose value is equal in all lanes that execute their def.
pub struct Uniformity {
    divergent: FixedBitSet,
}

impl Uniformity {
    /// Analyzes `func`, which may be generic or selected.
    pub fn compute(func: &Function) -> Uniformity {
        Uniformity::compute_with_sources(func, |_| false)
    }

    /// Analyzes `func`, and additionally treats each instruction that `is_source` accepts as a source of divergence.
    pub fn compute_with_sources(func: &Function, is_source: impl Fn(Instr) -> bool) -> Uniformity {
        let mut propagator = DivergencePropagator {
            func,
            divergent: FixedBitSet::with_capacity(func.iter_vregs().len()),
            divergent_branches: FixedBitSet::with_capacity(func.count_blocks()),
            value_worklist: Vec::new(),
            branch_worklist: Vec::new(),
        };
        func.iter_vregs()
            .filter(|&vreg| func.count_defs(vreg) != 1)
            .for_each(|vreg| propagator.mark_vreg_divergent(vreg));
        func.iter_all_instrs()
            .filter(|&instr| sources::is_divergence_source(instr) || is_source(instr))
            .for_each(|instr| propagator.mark_instr_divergent(instr));
        propagator.propagate_divergence();
        Uniformity { divergent: propagator.divergent }
    }

    /// Returns true if all lanes that execute the def of `vreg` together get the same value.
    ///
    /// After a loop, lanes may still have values from different iterations. To account for that, query the result of
    /// the user outside the loop.
    pub fn is_uniform(&self, vreg: VReg) -> bool {
        vreg.index() < self.divergent.len() && !self.divergent.contains(vreg.index())
    }
}

struct DivergencePropagator<'f> {
    func: &'f Function,
    divergent: FixedBitSet,
    divergent_branches: FixedBitSet,
    /// The divergent values whose users have not been visited.
    value_worklist: Vec<VReg>,
    /// The blocks with a divergent branch whose joins have not been computed.
    branch_worklist: Vec<BlockId>,
}

impl DivergencePropagator<'_> {
    fn mark_vreg_divergent(&mut self, vreg: VReg) {
        if !sources::is_uniform_reg(self.func, vreg) && !self.divergent.put(vreg.index()) {
            self.value_worklist.push(vreg);
        }
    }

    /// Marks the results of `instr` divergent, and queues its block if it is a conditional branch.
    fn mark_instr_divergent(&mut self, instr: Instr) {
        if sources::is_always_uniform(instr) {
            return;
        }
        // Explicit defs come first. Stopping after them avoids quadratic time on a PHI with thousands of inputs.
        let results = instr.operands().iter().map_while(|operand| operand.as_reg().filter(|reg| reg.is_def()));
        results.filter_map(|result| result.reg.as_vreg()).for_each(|vreg| self.mark_vreg_divergent(vreg));
        let block = self.func.get_block(instr.get_block());
        if instr.has_property(Flag::Terminator)
            && block.iter_successors().len() > 1
            && !self.divergent_branches.put(block.number())
        {
            self.branch_worklist.push(instr.get_block());
        }
    }

    fn propagate_to_users(&mut self) {
        let func = self.func;
        while let Some(vreg) = self.value_worklist.pop() {
            func.iter_users(vreg).for_each(|user| self.mark_instr_divergent(user));
        }
    }

    fn propagate_divergence(&mut self) {
        let func = self.func;
        let mut sync_dependence = None;
        self.propagate_to_users();
        while let Some(block) = self.branch_worklist.pop() {
            let Some(DivergenceDescriptor { joins, temporal_users }) =
                sync_dependence.get_or_insert_with(|| SyncDependenceAnalysis::new(func)).analyze_branch(block)
            else {
                return self.assume_all_branches_divergent();
            };
            joins
                .into_iter()
                .flat_map(|join| func.iter_phis(join))
                .filter(has_distinct_incoming_values)
                .for_each(|phi| self.mark_instr_divergent(phi));
            temporal_users.into_iter().for_each(|user| self.mark_instr_divergent(user));
            self.propagate_to_users();
        }
    }

    /// The conservative fallback: marks every PHI, and every user of a value from another block, divergent.
    fn assume_all_branches_divergent(&mut self) {
        let func = self.func;
        for instr in func.iter_all_instrs() {
            let mut defs = instr.iter_uses().filter_map(|operand| func.get_vreg_def(operand.reg.as_vreg()?));
            if instr.opcode().is_phi() || defs.any(|def| def.get_block() != instr.get_block()) {
                self.mark_instr_divergent(instr);
            }
        }
        self.propagate_to_users();
    }
}

/// Returns true if the value of `phi` depends on the incoming edge.
fn has_distinct_incoming_values(phi: &Instr) -> bool {
    let mut values = phi.iter_incoming().map(|(_, value, _)| value);
    values.next().is_some_and(|first| values.any(|other| !other.is_same_as(first)))
}
