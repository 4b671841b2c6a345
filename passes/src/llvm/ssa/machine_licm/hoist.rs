//! Walks the dominator tree of a loop, and hoists each invariant instruction as far as is legal and profitable.

use mir::analysis::{Analyses, DominatorTree, LoopInfo};
use mir::target::op;
use mir::{BlockId, Function, InsertPoint, Instr, InstrId, RegOperand};
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::loops::Loop;
use super::pressure::{HoistCost, PressureTracker};
use super::profit::HoistCandidate;
use crate::Context;
use crate::utils::motion::CodeMotion;
use crate::utils::reuse::{Reuse, hash_instr, is_identical_expression};

/// The number of successors from which the blocks after a switch are not visited, as in llc.
const MAX_SUCCESSORS: usize = 25;

/// The maximum number of subloops that are tried for an instruction that stays in the outermost loop.
const MAX_SUBLOOPS: usize = 16;

/// The maximum number of identical instructions in preheaders that are examined for reuse.
const MAX_DUPLICATES: usize = 16;

struct LoopHoister<'a> {
    func: &'a mut Function,
    context: &'a mut Context,
    dominators: &'a DominatorTree,
    loop_info: &'a LoopInfo,
    motion: CodeMotion,
    loops: SecondaryMap<BlockId, Loop>,
    pressure: PressureTracker,
    /// The instructions in the preheaders of the current loop nest, by hash. Empty until the first is hoisted.
    available: FxHashMap<u64, SmallVec<InstrId, 1>>,
}

/// Hoists from the outermost loops with `headers` and from their subloops.
pub(super) fn hoist_from_loops(func: &mut Function, context: &mut Context, analyses: &Analyses, headers: &[BlockId]) {
    let (dominators, loop_info) = (analyses.get_dominators(func), analyses.get_loops(func));
    let mut hoister = LoopHoister {
        motion: CodeMotion::new(func, analyses.clone()),
        loops: Loop::collect_all(func, loop_info, dominators),
        pressure: PressureTracker::new(func),
        available: FxHashMap::default(),
        func,
        context,
        dominators,
        loop_info,
    };
    headers.iter().for_each(|&header| hoister.visit_loop(header));
}

impl LoopHoister<'_> {
    fn visit_loop(&mut self, header: BlockId) {
        let Some(preheader) = self.loops[header].preheader else { return };
        self.available = FxHashMap::default();
        self.pressure.start_loop(self.func, preheader);
        // As in llc, a scope stays open if it has a child outside the loop.
        let mut open_child_counts = FxHashMap::<BlockId, usize>::default();
        let mut worklist = vec![header];
        while let Some(block) = worklist.pop() {
            let is_switch = self.func.get_block(block).get_edges().len() >= MAX_SUCCESSORS;
            let children: SmallVec<BlockId, 4> = self.dominators.iter_children(block).filter(|_| !is_switch).collect();
            open_child_counts.insert(block, children.len());
            worklist.extend(children.into_iter().rev().filter(|&child| self.loop_info.contains_block(header, child)));
            self.pressure.enter_scope();
            self.visit_block(block, header);

            let mut scope = Some(block);
            while let Some(closed) = scope.filter(|scope| open_child_counts.get(scope) == Some(&0)) {
                self.pressure.exit_scope();
                scope = self.dominators.get_immediate_dominator(closed);
                scope.and_then(|parent| open_child_counts.get_mut(&parent)).into_iter().for_each(|count| *count -= 1);
            }
        }
    }

    fn visit_block(&mut self, block: BlockId, outermost: BlockId) {
        let subloops = self.loop_info.iter_enclosing_loops(block).take_while(|&header| header != outermost);
        let headers: SmallVec<BlockId, 4> = subloops.take(MAX_SUBLOOPS).chain([outermost]).collect();
        let ids: Vec<InstrId> = self.func.iter_instrs(block).map(|instr| instr.id).collect();
        for id in ids {
            let mut candidates = headers.iter().rev().map(|&header| &self.loops[header]);
            if let Some(preheader) = candidates.find_map(|from| self.find_hoist_block(self.func.get_instr(id), from)) {
                self.hoist_instr(id, preheader);
            }
            self.func.try_get_instr(id).into_iter().for_each(|instr| self.pressure.step_forward(instr, false));
        }
    }

    /// Returns the preheader of `from`, if it is legal and profitable to hoist `instr` there.
    fn find_hoist_block(&self, instr: Instr, from: &Loop) -> Option<BlockId> {
        let (func, preheader) = (instr.func, from.preheader?);
        let is_guaranteed_to_execute = || from.is_guaranteed_to_execute(instr.get_block(), self.dominators);
        let is_safe_load = || {
            instr.get_mem_operands().iter().any(|access| access.pointer().is_constant()) && instr.is_invariant_load()
                || is_guaranteed_to_execute()
                    && (instr.is_invariant_load()
                        || !from.has_load_barrier && from.precedes_subloops(instr.get_block(), self.dominators))
        };
        let clobbers_terminator_use = || {
            let mut terminators = func.iter_terminators_backward(preheader);
            terminators.any(|terminator| instr.iter_defs().any(|def| terminator.reads_register(def.reg)))
        };
        let position = func.get_point_before_terminators(preheader);
        let is_legal = self.has_invariant_operands(instr, from.header, None)
&& self.motion.is_movable(instr)
            && !instr.iter_uses().any(|source| self.is_defined_by_terminator(source, preheader))
            // The mask that it extends is per iteration.
            && instr.opcode() != op::SI_IF_BREAK
            && (!instr.may_load() || is_safe_load())
            && !clobbers_terminator_use()
            && self.motion.defines_active_lanes(instr, position, InsertPoint::Before(instr.id));
        let candidate =
            HoistCandidate { instr, header: from.header, loop_info: self.loop_info, pressure: &self.pressure };
        let is_speculative = || !is_guaranteed_to_execute() && self.iter_duplicates(instr).next().is_none();
        let is_invariant_user = |user: Instr| self.has_invariant_operands(user, from.header, Some(instr.id));
        (is_legal && candidate.is_profitable(is_speculative, is_invariant_user)).then_some(preheader)
    }

    fn is_defined_by_terminator(&self, source: RegOperand, block: BlockId) -> bool {
        self.func
            .iter_terminators_backward(block)
            .any(|terminator| terminator.find_def_index(source.reg).is_some() && source.reg.as_vreg().is_some())
    }

    /// Returns true if no operand of `instr` changes in the loop, assuming that instruction `hoisted` has left it.
    fn has_invariant_operands(&self, instr: Instr, header: BlockId, hoisted: Option<InstrId>) -> bool {
        let is_defined_in_loop = |source: RegOperand| {
            let def = source.reg.as_vreg().filter(|_| source.reads_reg()).and_then(|vreg| self.func.get_vreg_def(vreg));
            def.is_some_and(|def| Some(def.id) != hoisted && self.loop_info.contains_block(header, def.get_block()))
        };
        !instr.iter_uses().any(is_defined_in_loop)
            && instr.iter_uses().all(|source| self.motion.is_invariant_use(instr, source))
            && instr.iter_defs().all(|def| def.reg.as_phys_reg().is_none_or(|reg| !instr.has_live_def(reg)))
            && !self.motion.clobbers_live_in(instr, header)
    }

    /// Iterates over the instructions in preheaders that dominate `instr` and compute the same results.
    fn iter_duplicates<'f>(&self, instr: Instr<'f>) -> impl Iterator<Item = Instr<'f>> {
        let is_reusable = instr.opcode() != op::IMPLICIT_DEF && instr.is_safe_to_move();
        let ids = self.available.get(&hash_instr(instr.into())).filter(|_| is_reusable).map_or(&[][..], |ids| ids);
        ids[ids.len().saturating_sub(MAX_DUPLICATES)..].iter().map(move |&id| instr.func.get_instr(id)).filter(
            move |&earlier| {
                self.dominators.dominates_instr(earlier, instr) && is_identical_expression(earlier.into(), instr.into())
            },
        )
    }

    fn hoist_instr(&mut self, id: InstrId, preheader: BlockId) {
        if self.available.is_empty() {
            for instr in self.func.iter_instrs(preheader).filter(|instr| !instr.is_in_bundle()) {
                self.available.entry(hash_instr(instr.into())).or_default().push(instr.id);
            }
        }
        let (instr, exec_epochs) = (self.func.get_instr(id), self.motion.analyses.get_exec_epochs(self.func));
        let reuse = self.iter_duplicates(instr).find_map(|earlier| Reuse::plan(earlier, instr, exec_epochs));
        if let Some(reuse) = reuse {
            if self.context.fire("reused") {
                reuse.apply(self.func);
            }
        } else if self.context.fire("hoisted") {
            self.available.entry(hash_instr(instr.into())).or_default().push(id);
            self.pressure.add_hoisted(HoistCost::from_instr(instr));
            let results: SmallVec<_, 2> = instr.iter_defs().filter_map(|def| def.reg.as_vreg()).collect();
            self.func.move_to(id, self.func.get_point_before_terminators(preheader));
            self.func.drop_debug_location(id);
            results.into_iter().for_each(|result| self.func.clear_kill_flags(result));
        }
    }
}
