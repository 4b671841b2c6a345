//! Removes a test, and updates kill flags, dead flags and live-in lists.

use mir::analysis::{Analyses, PhysicalLiveness, scc};
use mir::target::{Opcode, PhysReg, op};
use mir::{Function, InsertPoint, InstrBuilder, InstrId, RegFlags, RegOperand};

use super::flow::{DataFlow, collect_instrs_between};
use super::motion::{clear_kill_flags, move_instr};
use super::origins::DefChain;
use crate::Context;
use crate::utils::scc::invert_scc_user;

/// How the SCC value of the origin reaches the users of the test.
pub(super) enum ReuseStrategy {
    /// SCC stays live, after `moves` take the clobbers out of its live range.
    KeepLive { moves: Vec<(InstrId, InsertPoint)> },
    /// The origin sinks to the test.
    SinkDef,
    /// The origin is rematerialized. Its other result goes to `scratch`, or to a new register of the same class if
    /// `scratch` is virtual.
    Recompute { opcode: Opcode, scratch: Option<RegOperand> },
}

impl ReuseStrategy {
    pub(super) fn new_keep_live() -> ReuseStrategy {
        ReuseStrategy::KeepLive { moves: Vec::new() }
    }
}

pub(super) struct TestRemoval {
    pub(super) rule: &'static str,
    pub(super) origin: InstrId,
    /// True if the origin is an addition that must become unsigned.
    pub(super) is_increment: bool,
    pub(super) strategy: ReuseStrategy,
    /// The users that will read the inverted value.
    pub(super) users_to_invert: Vec<InstrId>,
    pub(super) chain: DefChain,
    /// The test and the instructions that become dead with it.
    pub(super) dead_instrs: Vec<InstrId>,
}

/// The instructions that may have become dead, including those in other blocks.
#[derive(Default)]
pub(super) struct DeadCodeCandidates {
    instrs: Vec<InstrId>,
    /// The physical registers that have lost a use.
    released_regs: Vec<PhysReg>,
}

impl TestRemoval {
    /// Applies the removal, and returns the SCC def that now reaches the users.
    pub(super) fn remove_test(
        self,
        func: &mut Function,
        context: &mut Context,
        dead_candidates: &mut DeadCodeCandidates,
    ) -> Option<InstrId> {
        let (test, origin) = (self.dead_instrs[0], self.origin);
        let span: Vec<InstrId> = collect_instrs_between(func.get_instr(origin), func.get_instr(test))
            .into_iter()
            .flatten()
            .map(|instr| instr.id)
            .collect();
        let is_retained = |id: &InstrId| !self.dead_instrs.contains(id);
        let crossed: Vec<InstrId> = std::iter::once(origin).chain(span.into_iter().filter(is_retained)).collect();
        self.dead_instrs[1..].iter().for_each(|&id| dead_candidates.erase_instr(func, id));
        let scc_def = match self.strategy {
            ReuseStrategy::KeepLive { moves } => {
                for (id, insert_point) in moves {
                    context.count_rewrite("clobber-moved");
                    move_instr(func, id, insert_point);
                }
                extend_scc_live_range(func, &crossed);
                origin
            }
            ReuseStrategy::SinkDef => {
                context.count_rewrite("producer-moved");
                move_instr(func, origin, InsertPoint::Before(test));
                origin
            }
            ReuseStrategy::Recompute { opcode, scratch } => {
                context.count_rewrite("producer-recomputed");
                rematerialize_scc_def(func, &crossed, test, opcode, scratch)
            }
        };
        if self.is_increment {
            func.set_opcode(origin, op::S_ADD_U32);
        }
        scc::set_flag(func, scc_def, RegFlags::DEAD, false);
        dead_candidates.erase_instr(func, test);
        for user in self.users_to_invert {
            context.count_rewrite("reader-inverted");
            invert_scc_user(func, user);
        }
        dead_candidates.instrs.extend(self.chain.into_iter().chain([origin]));
        Some(scc_def)
    }
}

/// Clears the kill flags of SCC in `crossed`, whose first instruction defines or uses it.
fn extend_scc_live_range(func: &mut Function, crossed: &[InstrId]) {
    let is_live_through = !scc::writes_scc(func.get_instr(crossed[0]));
    crossed[usize::from(!is_live_through)..].iter().for_each(|&id| scc::set_flag(func, id, RegFlags::KILL, false));
}

/// Inserts a copy of `crossed[0]` before `test`.
fn rematerialize_scc_def(
    func: &mut Function,
    crossed: &[InstrId],
    test: InstrId,
    opcode: Opcode,
    scratch: Option<RegOperand>,
) -> InstrId {
    let origin = func.get_instr(crossed[0]);
    let (mut copy, uses) = (InstrBuilder::from_instr(origin), origin.iter_uses().collect::<Vec<_>>());
    copy.opcode = opcode;
    if let Some(scratch) = scratch {
        let class = scratch.reg.as_vreg().and_then(|vreg| func.get_reg_class(vreg));
        copy.operands[0] =
            RegOperand { reg: class.map_or(scratch.reg, |class| func.create_vreg(class).into()), ..scratch }.into();
    }
    let id = func.insert(InsertPoint::Before(test), copy);
    func.drop_debug_number(id);
    crossed.iter().chain([&id]).for_each(|&id| clear_kill_flags(func, id, &uses));
    id
}

impl DeadCodeCandidates {
    fn erase_instr(&mut self, func: &mut Function, id: InstrId) {
        let instr = func.get_instr(id);
        for used_reg in instr.iter_uses().filter_map(|operand| operand.reg.as_phys_reg()) {
            self.released_regs
                .extend((!self.released_regs.contains(&used_reg) && !func.is_reserved(used_reg)).then_some(used_reg));
        }
        func.erase(id);
    }

    /// Erases the instructions that have lost their last use, and updates dead flags and live-in lists.
    pub(super) fn eliminate_dead_code(mut self, func: &mut Function) {
        let mut revision = None;
        while !self.instrs.is_empty() && revision.replace(func.revision()) != Some(func.revision()) {
            self.prune_live_ins(func);
            let analyses = Analyses::default();
            for id in self.instrs.clone() {
                match func.try_get_instr(id) {
                    Some(instr) if (DataFlow { func, analyses: &analyses }).is_dead_after_erasure(instr, &[]) => {
                        self.erase_instr(func, id)
                    }
                    Some(instr) if scc::writes_scc(instr) && scc::is_dead_after(instr) => {
                        scc::set_flag(func, id, RegFlags::DEAD, true)
                    }
                    _ => {}
                }
            }
        }
    }

    fn prune_live_ins(&self, func: &mut Function) {
        let is_released = |reg: PhysReg| self.released_regs.iter().any(|released| released.overlaps_reg(reg));
        let non_entry_blocks = func.iter_blocks().skip(1);
        let live_ins = non_entry_blocks
            .flat_map(|block| func.get_block(block).live_ins().iter().map(move |live_in| (block, live_in.reg)));
        let candidates: Vec<_> = live_ins.filter(|&(_, reg)| is_released(reg)).collect();
        if !candidates.is_empty() {
            let liveness = PhysicalLiveness::compute(func);
            let stale = candidates.into_iter().filter(|&(block, reg)| !liveness.get_live_in(block).overlaps_reg(reg));
            stale.for_each(|(block, reg)| func.set_live_in(block, reg, false));
        }
    }
}
