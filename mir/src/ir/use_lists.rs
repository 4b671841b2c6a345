//! Def-use chains: for each virtual register, doubly linked lists of the operands that reference it.
//!
//! Operands are appended to a list, as in LLVM, because the ports of LLVM's passes depend on the order of uses.

use super::storage::{NULL_SLOT, UseListNode};
use super::{Function, Instr, InstrId, Operand, OperandRef, RegFlags, VReg};
use crate::target::{PhysReg, reg};

#[derive(Clone, Copy)]
enum UseListKind {
    Def,
    Use,
    DebugUse,
}

impl Function {
    #[inline]
    fn iter_use_list(&self, vreg: VReg, kind: UseListKind) -> impl Iterator<Item = OperandRef> {
        let non_null = |slot: u32| Some(slot).filter(|&slot| slot != NULL_SLOT);
        let first = non_null(self.vregs[vreg.index()].use_lists[kind as usize].first);
        std::iter::successors(first, move |&slot| non_null(self.use_list_nodes[slot as usize].next)).map(|slot| {
            let instr = self.use_list_nodes[slot as usize].instr;
            OperandRef { instr, index: (slot - self.instrs[instr].first_operand) as usize }
        })
    }

    /// Iterates over the defs of `vreg`.
    #[inline]
    pub fn iter_defs(&self, vreg: VReg) -> impl Iterator<Item = OperandRef> {
        self.iter_use_list(vreg, UseListKind::Def)
    }

    /// Iterates over the non-debug uses of `vreg`.
    #[inline]
    pub fn iter_uses(&self, vreg: VReg) -> impl Iterator<Item = OperandRef> {
        self.iter_use_list(vreg, UseListKind::Use)
    }

    /// Iterates over the debug uses of `vreg`.
    #[inline]
    pub fn iter_debug_uses(&self, vreg: VReg) -> impl Iterator<Item = OperandRef> {
        self.iter_use_list(vreg, UseListKind::DebugUse)
    }

    /// Iterates over the instruction of each non-debug use of `vreg`. An instruction appears once per use.
    #[inline]
    pub fn iter_users(&self, vreg: VReg) -> impl Iterator<Item = Instr<'_>> {
        self.iter_uses(vreg).map(|operand_ref| self.get_instr(operand_ref.instr))
    }

    /// Returns the number of defs of `vreg` in constant time.
    #[inline]
    pub fn count_defs(&self, vreg: VReg) -> usize {
        self.vregs[vreg.index()].use_lists[UseListKind::Def as usize].length as usize
    }

    /// Returns the number of non-debug uses of `vreg` in constant time.
    #[inline]
    pub fn count_uses(&self, vreg: VReg) -> usize {
        self.vregs[vreg.index()].use_lists[UseListKind::Use as usize].length as usize
    }

    /// Returns the instruction that defines `vreg`, if `vreg` has exactly one def.
    #[inline]
    pub fn get_vreg_def(&self, vreg: VReg) -> Option<Instr<'_>> {
        let list = self.vregs[vreg.index()].use_lists[UseListKind::Def as usize];
        (list.length == 1).then(|| self.get_instr(self.use_list_nodes[list.first as usize].instr))
    }

    /// Returns the non-debug use of `vreg`, if there is exactly one.
    #[inline]
    pub fn get_single_use(&self, vreg: VReg) -> Option<OperandRef> {
        self.iter_uses(vreg).next().filter(|_| self.count_uses(vreg) == 1)
    }

    /// Returns false if no use of `vreg` has a kill flag. True is conservative, and may become false without a
    /// new revision.
    #[inline]
    pub fn may_be_killed(&self, vreg: VReg) -> bool {
        self.vregs[vreg.index()].may_be_killed
    }

    /// Returns the operand at `operand_ref`.
    #[inline]
    pub fn get_operand(&self, operand_ref: OperandRef) -> Operand {
        self.get_instr(operand_ref.instr).get_operand(operand_ref.index)
    }

    /// Returns the virtual register index and the `UseListKind` of the list for the operand in `slot`.
    #[inline]
    fn get_use_list_key(&self, slot: u32, is_debug: bool) -> Option<(usize, usize)> {
        let operand = self.operands[slot as usize].as_reg()?;
        let kind = if operand.is_def() {
            UseListKind::Def
        } else if is_debug {
            UseListKind::DebugUse
        } else {
            UseListKind::Use
        };
        Some((operand.reg.as_vreg()?.index(), kind as usize))
    }

    #[inline]
    pub(super) fn add_to_use_list(&mut self, slot: u32, instr: InstrId, is_debug: bool) {
        let Some((vreg, kind)) = self.get_use_list_key(slot, is_debug) else {
            let operand = self.operands[slot as usize];
            if let Some(def) = operand.as_reg().filter(|def| def.is_def() && def.reg != reg::SCC.into()) {
                self.summary.has_mode_writes |= def.reg == reg::MODE.into();
                self.instrs[instr].may_define_phys_reg = true;
            }
            self.summary.has_status_sources |= operand.as_phys_reg().is_some_and(PhysReg::is_status_source);
            self.record_new_operand(instr, operand);
            return;
        };
        let data = &mut self.vregs[vreg];
        data.edit_revision = self.revision;
        data.may_be_killed |=
            self.operands[slot as usize].as_reg().is_some_and(|operand| operand.has_flags(RegFlags::KILL));
        let list = &mut data.use_lists[kind];
        self.use_list_nodes[slot as usize] = UseListNode { previous: list.last, next: NULL_SLOT, instr };
        match list.last {
            NULL_SLOT => list.first = slot,
            last => self.use_list_nodes[last as usize].next = slot,
        }
        list.last = slot;
        list.length += 1;
    }

    pub(super) fn remove_from_use_list(&mut self, slot: u32, is_debug: bool) {
        let Some((vreg, kind)) = self.get_use_list_key(slot, is_debug) else {
            // Without a dead def, every register stays live at least as long.
            let operand = self.operands[slot as usize];
            if operand.as_reg().is_none_or(|operand| !operand.has_flags(RegFlags::DEF | RegFlags::DEAD)) {
                self.record_removed_operand(operand);
            }
            return;
        };
        let UseListNode { previous, next, .. } = self.use_list_nodes[slot as usize];
        self.relink_neighbors(vreg, kind, slot, next, previous);
        self.vregs[vreg].use_lists[kind].length -= 1;
        self.vregs[vreg].edit_revision = self.revision;
    }

    /// Moves an operand to a free slot without changing its position in its list.
    pub(super) fn move_operand(&mut self, from: u32, to: u32, is_debug: bool) {
        self.operands[to as usize] = self.operands[from as usize];
        self.use_list_nodes[to as usize] = self.use_list_nodes[from as usize];
        if let Some((vreg, kind)) = self.get_use_list_key(from, is_debug) {
            self.relink_neighbors(vreg, kind, from, to, to);
        }
    }

    /// Sets `next` of the predecessor of `slot` to `new_next`, and `previous` of its successor to `new_previous`.
    fn relink_neighbors(&mut self, vreg: usize, kind: usize, slot: u32, new_next: u32, new_previous: u32) {
        let UseListNode { previous, next, .. } = self.use_list_nodes[slot as usize];
        let list = &mut self.vregs[vreg].use_lists[kind];
        match previous {
            NULL_SLOT => list.first = new_next,
            _ => self.use_list_nodes[previous as usize].next = new_next,
        }
        match next {
            NULL_SLOT => list.last = new_previous,
            _ => self.use_list_nodes[next as usize].previous = new_previous,
        }
    }
}
