//! Finds the cheapest way to make an earlier SCC value reach the users of a test.

use mir::analysis::scc;
use mir::cost::Cost;
use mir::target::reg;
use mir::{Instr, InstrId, RegFlags};

use super::edit::{ReuseStrategy, TestRemoval};
use super::flow::{
    DataFlow, collect_instrs_between, get_single_predecessor, is_pure_scalar, is_scc_used_only_by, iter_non_scc_defs,
};
use super::invert::find_inverse_compare;
use super::motion::{collect_instrs_to_move, has_dependence};
use super::origins::{OriginKind, SccOrigin};
use super::rejection::{SccRejection, report_missed_optimization};

/// A test, its origin, and the instructions that become dead with the test.
struct ReuseCandidate<'a, 'f> {
    flow: DataFlow<'f>,
    test: Instr<'f>,
    origin: Instr<'f>,
    /// The instructions between the origin and the test, if there is only one path between them.
    span: Option<Vec<Instr<'f>>>,
    dead: &'a [InstrId],
}

impl<'f> DataFlow<'f> {
    /// Returns the edit that removes `test`, if there is one that shortens the code.
    pub(super) fn plan_test_removal(self, test: Instr<'f>, origin: SccOrigin<'f>) -> Option<TestRemoval> {
        let mut dead = vec![test.id];
        let chain = || origin.chain.iter().map(|&id| self.func.get_instr(id));
        while let Some(next) = chain().find(|instr| {
            !dead.contains(&instr.id) && instr.id != origin.instr.id && self.is_dead_after_erasure(*instr, &dead)
        }) {
            dead.push(next.id);
        }
        let candidate = ReuseCandidate {
            flow: self,
            test,
            origin: origin.instr,
            span: collect_instrs_between(origin.instr, test),
            dead: &dead,
        };
        let is_saved = origin.kind == OriginKind::SavedCondition;
        let users_to_invert = if origin.is_inverted { self.collect_invertible_users(test) } else { Some(Vec::new()) };
        let strategy = users_to_invert.as_ref().and_then(|_| match origin.kind {
            OriginKind::SavedCondition => candidate
                .try_move_clobbers()
                .or_else(|| candidate.try_sink_origin())
                .or_else(|| candidate.try_rematerialize(false)),
            OriginKind::RepeatedCompare => candidate.try_move_clobbers(),
            // No instructions that save the condition become dead, so moving clobbers is not profitable.
            OriginKind::ZeroTest | OriginKind::IncrementCarry => {
                candidate.find_clobbers()?.next().is_none().then(ReuseStrategy::new_keep_live)
            }
        });
        let (strategy, users_to_invert) = match (strategy, users_to_invert) {
            (Some(strategy), Some(users_to_invert)) => (strategy, users_to_invert),
            (_, Some(_)) => return report_missed_optimization(test, SccRejection::SccClobberedBeforeTest),
            (_, None) => match is_saved.then(|| candidate.try_rematerialize(true)).flatten() {
                Some(strategy) => (strategy, Vec::new()),
                None => return report_missed_optimization(test, SccRejection::UserNotInvertible),
            },
        };
        let rule = match origin.kind {
            OriginKind::SavedCondition => "saved-condition",
            OriginKind::ZeroTest => "zero-test",
            OriginKind::IncrementCarry => "increment-carry",
            OriginKind::RepeatedCompare => "repeated-compare",
        };
        let is_increment = origin.kind == OriginKind::IncrementCarry;
        Some(TestRemoval {
            rule,
            origin: origin.instr.id,
            is_increment,
            strategy,
            users_to_invert,
            chain: origin.chain,
            dead_instrs: dead,
        })
    }
}

impl<'f> ReuseCandidate<'_, 'f> {
    fn iter_retained_instrs(&self) -> Option<impl Iterator<Item = Instr<'f>>> {
        Some(self.span.as_ref()?.iter().copied().filter(|instr| !self.dead.contains(&instr.id)))
    }

    /// Returns the instructions that clobber SCC between the origin and the test, or `None` if SCC would become live
    /// across an edge. Branch relaxation clobbers SCC on a long edge.
    fn find_clobbers(&self) -> Option<impl Iterator<Item = Instr<'f>>> {
        let func = self.flow.func;
        let path = std::iter::successors(Some(self.test.get_block()), |&block| get_single_predecessor(func, block));
        let mut entered = path.take_while(|&block| block != self.origin.get_block());
        (self.span.is_some() && !self.origin.is_in_bundle()).then_some(())?;
        if !entered.all(|block| func.get_block(block).has_live_in(reg::SCC)) {
            return report_missed_optimization(self.test, SccRejection::SccLiveAcrossEdge);
        }
        Some(self.iter_retained_instrs()?.filter(|&instr| scc::writes_scc(instr)))
    }

    fn is_local(&self) -> bool {
        self.origin.get_block() == self.test.get_block()
    }

    /// Keeps SCC live by moving each clobber above the origin or else below the last user.
    fn try_move_clobbers(&self) -> Option<ReuseStrategy> {
        let clobbers: Vec<Instr> = self.find_clobbers()?.collect();
        if clobbers.is_empty() {
            return Some(ReuseStrategy::new_keep_live());
        }
        (self.is_local() && scc::writes_scc(self.origin)).then_some(())?;
        // SCC is live throughout a carry chain.
        let mut chain = std::iter::successors(Some(self.origin), |&instr| scc::find_reaching_def(instr)).take(8);
        let head = chain.find(|&instr| !scc::reads_scc(instr)).filter(|instr| !instr.is_in_bundle());
        let hoist_span = head.and_then(|head| {
            Some(collect_instrs_between(head, self.test)?.into_iter().rev().chain([head]).collect::<Vec<_>>())
        });
        let last = scc::collect_users(self.test).and_then(|users| Some(self.flow.func.get_instr(*users.last()?)));
        let last =
            last.filter(|&instr| !instr.is_in_bundle() && (!scc::writes_scc(instr) || scc::is_dead_after(instr)));
        let sink_span = last.and_then(|last| Some([collect_instrs_between(self.origin, last)?, vec![last]].concat()));
        let (mut hoisted, mut sunk) = (Vec::new(), Vec::new());
        for (span, is_hoisting) in [(&hoist_span, true), (&sink_span, false)] {
            let Some(span) = span else { continue };
            for clobber in &clobbers {
                let removed = [self.dead, &hoisted, &sunk].concat();
                let start =
                    span.iter().position(|instr| instr.id == clobber.id).filter(|_| !removed.contains(&clobber.id));
                let moved = start.and_then(|start| {
                    collect_instrs_to_move(span, start, &removed, &[self.origin.id, span[span.len() - 1].id])
                });
                if is_hoisting { &mut hoisted } else { &mut sunk }.extend(moved.unwrap_or_default());
            }
        }
        clobbers.iter().all(|instr| hoisted.contains(&instr.id) || sunk.contains(&instr.id)).then_some(())?;
        for moved in [&mut hoisted, &mut sunk] {
            moved.sort_by_key(|&id| self.flow.func.get_instr(id).get_sequence_number());
        }
        let above =
            head.map_or(Vec::new(), |head| hoisted.iter().map(|&id| (id, mir::InsertPoint::Before(head.id))).collect());
        let below =
            last.into_iter().flat_map(|last| sunk.iter().rev().map(move |&id| (id, mir::InsertPoint::After(last.id))));
        Some(ReuseStrategy::KeepLive { moves: above.into_iter().chain(below).collect() })
    }

    fn is_origin_movable(&self) -> bool {
        mir::analysis::get_scc_access(self.origin) == (false, true) && is_pure_scalar(self.origin)
    }

    /// Sinks the origin to the test.
    fn try_sink_origin(&self) -> Option<ReuseStrategy> {
        (self.is_local()
            && self.is_origin_movable()
            && is_scc_used_only_by(self.origin, self.dead)
            && !self.iter_retained_instrs()?.any(|other| has_dependence(self.origin, other)))
        .then_some(ReuseStrategy::SinkDef)
    }

    /// Replaces the test with a copy of the origin, or with the inverse compare if `is_inverted`.
    fn try_rematerialize(&self, is_inverted: bool) -> Option<ReuseStrategy> {
        let (func, origin) = (self.flow.func, self.origin);
        let opcode = if is_inverted { find_inverse_compare(origin.opcode())? } else { origin.opcode() };
        let is_available = |source: mir::RegOperand| match source.reg.as_vreg() {
            Some(_) if func.is_ssa() => true,
            _ => {
                let is_unclobbered =
                    |mut span: Vec<Instr>| span.drain(..).all(|instr| !instr.modifies_register(source.reg));
                self.is_local()
                    && !origin.modifies_register(source.reg)
                    && self.iter_retained_instrs().is_some_and(|retained| is_unclobbered(retained.collect()))
            }
        };
        let is_tied = origin.iter_regs().any(|(index, _)| origin.find_tied_def(index).is_some());
        (self.is_origin_movable() && !is_tied && origin.iter_uses().all(is_available)).then_some(())?;
        let scratch = match iter_non_scc_defs(origin).collect::<Vec<_>>()[..] {
            [] => None,
            [result] if result.reg.as_vreg().is_some() && result.sub.is_none() => Some(result),
            // A register that only the test uses is available as scratch.
            [result] => Some(self.test.iter_uses().find(|&used| {
                let is_saved = |(def, _): (Instr, u32)| {
                    self.dead.contains(&def.id) && def.get_dst().is_some_and(|dst| dst.reg == used.reg)
                };
                used.reg.as_phys_reg().is_some()
                    && used.reg != reg::SCC.into()
                    && func.get_reg_class(used.reg) == func.get_reg_class(result.reg)
                    && self.flow.find_reaching_def(self.test, used).is_some_and(is_saved)
            })?),
            _ => return None,
        };
        let saved_cost: Cost = self.dead.iter().map(|&id| Cost::compute(func.get_instr(id))).sum();
        let scratch = scratch.map(|used| used.as_use().with_flags(RegFlags::DEF | RegFlags::DEAD));
        (Cost::compute(origin).instructions < saved_cost.instructions)
            .then_some(ReuseStrategy::Recompute { opcode, scratch })
    }
}
