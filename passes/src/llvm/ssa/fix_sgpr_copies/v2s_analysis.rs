//! Scoring of VGPR-to-SGPR copies: each one becomes `V_READFIRSTLANE_B32`, or its dependent SALU chain moves to the
//! VALU.
//!
//! The SALU runs in parallel with the VALU, so each instruction that remains scalar counts as profit. The penalty is
//! the readfirstlanes for this copy and for the other copies that feed the same chain, plus the SGPR-to-VGPR copies of
//! its results. The weights and the decision order match llc.

use itertools::Itertools;
use log::debug;
use mir::target::{Flag, op, reg};
use mir::{Function, Instr, InstrId};
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::reg_classes::{get_size_in_bits, is_sgpr_to_vgpr_copy};
use super::s2v_copies::try_change_vgpr_to_sgpr_in_copy;
use crate::Context;

/// The minimum profit minus penalty at which a chain remains scalar.
const MIN_SCALAR_SCORE: usize = 3;

/// Traversing one long chain for each of thousands of copies would take quadratic time. After `BASE_STEP_BUDGET` steps
/// plus this many per instruction, each further traversal is limited to `MIN_STEPS_PER_COPY` users.
const STEPS_PER_INSTR: usize = 32;
const BASE_STEP_BUDGET: usize = 100_000;
const MIN_STEPS_PER_COPY: usize = 64;

struct V2SCopyInfo {
    copy: InstrId,
    /// The SALU instructions that depend on the copy, excluding those that another copy moves to the VALU.
    salu_chain: Vec<InstrId>,
    readfirstlane_count: usize,
    s2v_copy_count: usize,
    /// The other candidates that reach the instruction of `salu_chain` that the most candidates reach.
    siblings: Vec<usize>,
    /// The moved candidates whose chains have not yet been subtracted from `salu_chain`.
    moved_siblings: Vec<usize>,
    /// A lower bound on the number of instructions that `salu_chain` can lose and remain scalar.
    score_margin: usize,
    state: CopyState,
}

#[derive(Clone, Copy, PartialEq)]
enum CopyState {
    Scalar,
    PendingValu,
    MovedToValu,
}

#[derive(Default)]
pub(super) struct V2SCopyAnalysis {
    candidates: Vec<V2SCopyInfo>,
    /// For each instruction, the indices of the candidates that reach it, in ascending order.
    reaching_copies: SecondaryMap<InstrId, SmallVec<usize, 2>>,
    /// For each instruction, the index of the last candidate that added it to its chain.
    last_chain_index: SecondaryMap<InstrId, usize>,
    step_count: usize,
}

impl V2SCopyAnalysis {
    /// Adds `copy` as a candidate and collects the SALU instructions that depend on it.
    pub(super) fn analyze_vgpr_to_sgpr_copy(&mut self, func: &mut Function, context: &mut Context, copy: InstrId) {
        let index = self.candidates.len();
        let readfirstlane_count =
            func.get_instr(copy).get_dst().map_or(1, |dst| get_size_in_bits(func, dst) as usize / 32);
        let mut candidate = V2SCopyInfo {
            copy,
            salu_chain: Vec::new(),
            readfirstlane_count,
            s2v_copy_count: 0,
            siblings: Vec::new(),
            moved_siblings: Vec::new(),
            score_margin: 0,
            state: CopyState::Scalar,
        };
        let step_budget = BASE_STEP_BUDGET + STEPS_PER_INSTR * func.get_non_debug_instr_count();
        let last_step = step_budget.max(self.step_count + MIN_STEPS_PER_COPY);

        let (mut worklist, mut s2v_copies) = (vec![copy], FxHashSet::default());
        while let Some(id) = worklist.pop() {
            if self.reaching_copies.get(id).and_then(|indices| indices.last()) == Some(&index)
                || s2v_copies.contains(&id)
            {
                continue;
            }
            let instr = func.get_instr(id);
            let builds_vector =
                instr.opcode() == op::REG_SEQUENCE && instr.get_dst().is_some_and(|dst| func.is_vgpr(dst.reg));
            if builds_vector || is_sgpr_to_vgpr_copy(instr) && !try_change_vgpr_to_sgpr_in_copy(func, context, id) {
                s2v_copies.insert(id);
                continue;
            }
            if let Some(entry) = self.reaching_copies.entry(id) {
                entry.or_default().push(index);
            }
            for user in iter_scalar_users(func.get_instr(id)).take(last_step.saturating_sub(self.step_count)) {
                self.step_count += 1;
                if user.has_property(Flag::Salu) && self.last_chain_index.insert(user.id, index) != Some(index) {
                    candidate.salu_chain.push(user.id);
                }
                worklist.push(user.id);
            }
        }
        candidate.s2v_copy_count = s2v_copies.len();
        self.candidates.push(candidate);
    }

    /// Returns the copies whose chains move to the VALU, in processing order, and the copies that become
    /// readfirstlanes.
    pub(super) fn partition_copies(mut self, func: &Function, context: &Context) -> (Vec<InstrId>, Vec<InstrId>) {
        let mut worklist: Vec<usize> =
            (0..self.candidates.len()).filter(|&index| self.needs_conversion_to_valu(func, context, index)).collect();
        let mut valu_copies = Vec::new();
        while let Some(index) = worklist.pop() {
            // The instructions that this copy moves no longer count as profit for its siblings.
            let moved_count = self.candidates[index].salu_chain.len();
            for other in std::mem::take(&mut self.candidates[index].siblings) {
                let sibling = &mut self.candidates[other];
                if sibling.state != CopyState::Scalar {
                    continue;
                }
                sibling.moved_siblings.push(index);
                // Rescoring a long chain after each of thousands of small reductions would take quadratic time.
                if moved_count < sibling.score_margin {
                    sibling.score_margin -= moved_count;
                } else {
                    self.subtract_moved_chains(other);
                    worklist.extend(self.needs_conversion_to_valu(func, context, other).then_some(other));
                }
            }
            self.candidates[index].state = CopyState::MovedToValu;
            valu_copies.push(self.candidates[index].copy);
        }
        let scalar_copies = self.candidates.iter().filter(|candidate| candidate.state == CopyState::Scalar);
        (valu_copies, scalar_copies.map(|candidate| candidate.copy).collect())
    }

    fn subtract_moved_chains(&mut self, index: usize) {
        let moved = std::mem::take(&mut self.candidates[index].moved_siblings);
        let moved_instrs: FxHashSet<_> =
            moved.iter().flat_map(|&other| self.candidates[other].salu_chain.iter().copied()).collect();
        self.candidates[index].salu_chain.retain(|id| !moved_instrs.contains(id));
    }

    /// Scores candidate `index` and updates its state. Returns true if its chain should move to the VALU.
    fn needs_conversion_to_valu(&mut self, func: &Function, context: &Context, index: usize) -> bool {
        let candidate = &self.candidates[index];
        let largest_sibling_set = candidate
            .salu_chain
            .iter()
            .rev()
            .filter_map(|&id| self.reaching_copies.get(id))
            .max_by_key(|indices| indices.len());
        let siblings: Vec<usize> =
            largest_sibling_set.into_iter().flatten().copied().filter(|&other| other != index).collect();
        // Copies of the same register share their readfirstlanes.
        let undecided =
            siblings.iter().map(|&other| &self.candidates[other]).filter(|other| other.state != CopyState::MovedToValu);
        let sibling_penalty = undecided
            .filter_map(|other| func.try_get_instr(other.copy)?.get_reg(1))
            .unique_by(|source| (source.reg, source.sub))
            .count();

        let (profit, penalty) =
            (candidate.salu_chain.len(), candidate.readfirstlane_count + sibling_penalty + candidate.s2v_copy_count);
        let should_move = profit < penalty + MIN_SCALAR_SCORE;
        if let Some(copy) = func.try_get_instr(candidate.copy) {
            debug!(
                target: context.pass(),
                "{copy}: {}: profit: {profit} SALU instructions; penalty: {} readfirstlanes, \
                 {sibling_penalty} sibling sources, {} SGPR-to-VGPR copies; \
                 minimum scalar score: {MIN_SCALAR_SCORE}",
                if should_move { "moves to the VALU" } else { "remains scalar" },
                candidate.readfirstlane_count,
                candidate.s2v_copy_count
            );
        }
        let candidate = &mut self.candidates[index];
        // Shortening the chain cannot increase its sibling count.
        candidate.score_margin = profit.saturating_sub(penalty - sibling_penalty + siblings.len() + MIN_SCALAR_SCORE);
        (candidate.siblings, candidate.state) =
            (siblings, if should_move { CopyState::PendingValu } else { CopyState::Scalar });
        should_move
    }
}

/// Iterates over the users of the SGPR that `instr` defines, or of SCC if that is its only result.
fn iter_scalar_users(instr: Instr<'_>) -> impl Iterator<Item = Instr<'_>> {
    let defines_scc = instr.has_property(Flag::Salu) && instr.has_property(Flag::Compare)
        || instr.as_copy().is_some_and(|(dst, _)| dst.reg == reg::SCC.into());
    let scc_users = defines_scc.then(|| {
        instr
            .iter_following()
            .take_while(|later| later.find_def_index(reg::SCC).is_none())
            .filter(|later| later.reads_register(reg::SCC))
    });
    let result = instr
        .get_dst()
        .and_then(|dst| dst.reg.as_vreg())
        .filter(|&result| instr.func.is_sgpr(result) && !instr.has_property(Flag::Valu) && !defines_scc);
    scc_users.into_iter().flatten().chain(result.into_iter().flat_map(move |result| instr.func.iter_users(result)))
}
