//! SCC def-use chains and the liveness of VCC and M0, recorded before any def or use of SCC moves to the VALU.
//!
//! A later scan would be incorrect: moving an instruction removes its SCC def, so its users would appear to read an
//! earlier def.

use mir::analysis::PhysicalLiveness;
use mir::target::{PhysReg, reg};
use mir::{BlockId, Function, InstrId, Properties};
use slotmap::SecondaryMap;
use smallvec::SmallVec;

#[derive(Clone, Default, PartialEq)]
pub(super) struct SccInfo {
    /// The instructions in the same block that use this instruction's SCC def.
    pub(super) users: SmallVec<InstrId, 2>,
    /// True if this instruction's SCC def is live out of the block.
    pub(super) is_live_out: bool,
    /// The def in the same block that reaches this instruction's SCC use.
    pub(super) reaching_def: Option<InstrId>,
    pub(super) scc_live_after: bool,
    pub(super) vcc_live_after: bool,
    pub(super) m0_live_after: bool,
}

pub(super) struct SccDefUse {
    by_instr: SecondaryMap<InstrId, SccInfo>,
    default_info: SccInfo,
}

impl SccDefUse {
    fn compute(func: &Function) -> SccDefUse {
        let computed_liveness = (!func.properties.contains(Properties::TRACKS_LIVENESS) && func.count_blocks() > 1)
            .then(|| PhysicalLiveness::compute(func));
        let is_live_out = |block: BlockId, reg: PhysReg| {
            let is_live_in = |next| {
                func.get_block(next).has_live_in(reg)
                    || computed_liveness.as_ref().is_some_and(|liveness| liveness.get_live_in(next).overlaps_reg(reg))
            };
            func.get_block(block).iter_successors().any(is_live_in)
        };
        let mut by_instr = SecondaryMap::<InstrId, SccInfo>::new();
        for block in func.iter_blocks() {
            let (mut users, mut is_scc_live_out) = (SmallVec::<InstrId, 2>::new(), is_live_out(block, reg::SCC));
            let mut live = [reg::VCC_LO, reg::VCC_HI, reg::M0].map(|reg| (reg, is_live_out(block, reg)));
            for instr in func.iter_instrs(block).rev().filter(|instr| !instr.opcode().is_debug()) {
                let scc_live_after = is_scc_live_out || !users.is_empty();
                let mut info = SccInfo {
                    scc_live_after,
                    vcc_live_after: live[0].1 || live[1].1,
                    m0_live_after: live[2].1,
                    ..Default::default()
                };
                if instr
                    .operands()
                    .iter()
                    .any(|operand| operand.as_phys_reg().is_some_and(|reg| reg != reg::EXEC && reg != reg::MODE))
                {
                    if scc_live_after && instr.modifies_register(reg::SCC) {
                        users.iter().for_each(|&user| by_instr[user].reaching_def = Some(instr.id));
                        (info.users, info.is_live_out) =
                            (users.drain(..).rev().collect(), std::mem::take(&mut is_scc_live_out));
                    }
                    users.extend(instr.reads_register(reg::SCC).then_some(instr.id));
                    live.iter_mut().for_each(|(reg, is_live)| {
                        *is_live = instr.reads_register(*reg) || *is_live && !instr.modifies_register(*reg)
                    });
                }
                if info != SccInfo::default() || users.last() == Some(&instr.id) {
                    by_instr.insert(instr.id, info);
                }
            }
        }
        SccDefUse { by_instr, default_info: SccInfo::default() }
    }

    pub(super) fn get_info(&self, id: InstrId) -> &SccInfo {
        self.by_instr.get(id).unwrap_or(&self.default_info)
    }

    pub(super) fn replace_user(&mut self, def: InstrId, old: InstrId, new: InstrId) {
        self.by_instr[def].users.iter_mut().filter(|user| **user == old).for_each(|user| *user = new);
    }

    /// Records `new_instr`, a scalar instruction in the expansion of `original`. Its SCC def has no users.
    pub(super) fn add_expansion_instr(&mut self, new_instr: InstrId, original: InstrId) {
        if self.get_info(original).vcc_live_after {
            self.by_instr.insert(new_instr, SccInfo { vcc_live_after: true, ..Default::default() });
        }
    }
}

/// An [`SccDefUse`] that is computed on first use. It must be requested before an instruction that accesses SCC moves.
#[derive(Default)]
pub(super) struct LazySccDefUse(Option<SccDefUse>);

impl LazySccDefUse {
    pub(super) fn get_or_compute(&mut self, func: &Function) -> &mut SccDefUse {
        self.0.get_or_insert_with(|| SccDefUse::compute(func))
    }

    /// Returns the record for `id`, or `None` if the analysis has not been computed.
    pub(super) fn get_cached_info(&self, id: InstrId) -> Option<&SccInfo> {
        Some(self.0.as_ref()?.get_info(id))
    }

    /// Returns the users of the SCC def of `id` that have not been erased.
    pub(super) fn get_users(&self, func: &Function, id: InstrId) -> SmallVec<InstrId, 2> {
        let users = self.get_cached_info(id).into_iter().flat_map(|info| &info.users);
        users.copied().filter(|&user| func.try_get_instr(user).is_some()).collect()
    }
}
