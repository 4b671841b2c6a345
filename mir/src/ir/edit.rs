//! Inserting, modifying, moving and erasing instructions.
//!
//! Register flags are stored unchanged. A pass need not maintain the kill flags of virtual registers: the pipeline
//! clears those that the pass invalidated.

use super::storage::{InstrData, UseListNode};
use super::{
    Annotations, Function, InsertPoint, InstrBuilder, InstrFlags, InstrId, MemOperand, Operand, OperandRef, Properties,
    Reg, RegFlags, RegOperand, VReg,
};
use crate::target::{Opcode, PhysReg, op, reg};

impl Function {
    /// Inserts `new`. Unless `new` has its own metadata, it inherits the debug location and line of the instruction
    /// that `insert_point` refers to.
    pub fn insert(&mut self, insert_point: InsertPoint, new: InstrBuilder) -> InstrId {
        let (annotations, line) = new.origin.unwrap_or_else(|| match insert_point {
            InsertPoint::Before(id) | InsertPoint::After(id) => {
                let debug_location = self.instrs[id].annotations.debug_location;
                (Annotations { debug_location, ..Default::default() }, self.instrs[id].line)
            }
            InsertPoint::Start(block) | InsertPoint::End(block) => {
                (Annotations::default(), self.get_block(block).line())
            }
        });
        let next = self.resolve_insert_point(insert_point).2;
        let bundled = next.map_or(InstrFlags::empty(), |next| self.instrs[next].flags & InstrFlags::BUNDLED);
        let operands = new.collect_operands(&self.subtarget);
        let id = self.insert_instr_verbatim(insert_point, new.opcode, new.flags | bundled, &operands, line);
        self.set_annotations(id, annotations, &new.mem_operands);
        id
    }

    /// Inserts `new` at the position of `old`, and erases `old`.
    pub fn replace(&mut self, old: InstrId, new: InstrBuilder) -> InstrId {
        let id = self.insert(InsertPoint::Before(old), new);
        let next_bundled = self.get_instr(old).get_next_instr().map(|next| (next.id, next.flags()));
        self.erase(old);
        if let Some((next, flags)) = next_bundled {
            self.instrs[next].flags = flags;
        }
        id
    }

    /// Inserts an instruction with exactly `operands`, without adding the implicit operands of `opcode`.
    #[inline]
    pub(crate) fn insert_instr_verbatim(
        &mut self,
        insert_point: InsertPoint,
        opcode: Opcode,
        flags: InstrFlags,
        operands: &[Operand],
        line: u32,
    ) -> InstrId {
        self.revision += 1;
        if opcode.is_phi() {
            self.metadata.properties -= Properties::NO_PHIS;
        }
        let (first_operand, operand_count) = (self.operands.len() as u32, operands.len() as u32);
        let id = self.instrs.insert(InstrData {
            opcode,
            flags,
            first_operand,
            operand_count,
            capacity: operand_count,
            first_mem_operand: 0,
            mem_operand_count: 0,
            annotations: Annotations::default(),
            line,
            position: Default::default(),
            may_define_phys_reg: false,
            may_affect_phys_reg_liveness: false,
            edit_revision: self.revision,
        });
        self.operands.extend_from_slice(operands);
        self.use_list_nodes.resize(self.operands.len(), UseListNode::new_unlinked());
        (first_operand..first_operand + operand_count)
            .for_each(|slot| self.add_to_use_list(slot, id, opcode.is_debug()));
        self.link_instr(id, insert_point);
        self.update_summary(id);
        id
    }

    /// In wave32, replaces each implicit `$vcc` among the `operands` of a new instruction with `$vcc_lo`.
    #[inline]
    pub(crate) fn narrow_implicit_vcc(&self, opcode: Opcode, operands: &mut [Operand]) {
        if self.subtarget.is_wave32() && !opcode.is_inline_asm() {
            for operand in operands {
                if let Operand::Reg(operand) = operand
                    && operand.reg == reg::VCC.into()
                    && operand.has_flags(RegFlags::IMPLICIT)
                {
                    operand.reg = reg::VCC_LO.into();
                }
            }
        }
    }

    /// Sets an instruction's annotations and memory operands.
    pub fn set_annotations(&mut self, id: InstrId, annotations: Annotations, memory: &[MemOperand]) {
        self.record_instr_edit(id);
        let data = &mut self.instrs[id];
        (data.annotations, data.first_mem_operand, data.mem_operand_count) =
            (annotations, self.mem_operands.len() as u32, memory.len() as u16);
        self.mem_operands.extend_from_slice(memory);
    }

    /// Replaces the memory operands of instruction `id`.
    pub fn set_mem_operands(&mut self, id: InstrId, mem_operands: &[MemOperand]) {
        self.set_annotations(id, self.instrs[id].annotations, mem_operands);
    }

    /// Erases the instruction `id`. The uses of its defs are not updated.
    pub fn erase(&mut self, id: InstrId) {
        self.revision += 1;
        let instr = self.get_instr(id);
        if let Some(next) =
            instr.get_next_instr().map(|next| next.id).filter(|_| !instr.flags().contains(InstrFlags::BUNDLED))
        {
            self.instrs[next].flags -= InstrFlags::BUNDLED;
        }
        let is_debug = self.instrs[id].opcode.is_debug();
        self.get_operand_slots(id).for_each(|slot| self.remove_from_use_list(slot, is_debug));
        self.summary.debug_instr_count -= usize::from(is_debug);
        self.unlink_instr(id);
        self.instrs.remove(id);
    }

    /// Moves an instruction, which must not be in a bundle.
    pub fn move_to(&mut self, id: InstrId, insert_point: InsertPoint) {
        if insert_point != InsertPoint::Before(id) && insert_point != InsertPoint::After(id) {
            self.record_instr_move(id);
            self.unlink_instr(id);
            self.link_instr(id, insert_point);
        }
    }

    fn get_operand_slots(&self, id: InstrId) -> std::ops::Range<u32> {
        let data = &self.instrs[id];
        data.first_operand..data.first_operand + data.operand_count
    }

    /// Changes only the opcode of the instruction `id`. Neither the old nor the new opcode may be a debug opcode.
    pub fn set_opcode(&mut self, id: InstrId, opcode: Opcode) {
        assert!(
            !opcode.is_debug() && !self.instrs[id].opcode.is_debug(),
            "cannot change to or from a debug opcode: debug uses are on separate use lists"
        );
        if std::mem::replace(&mut self.instrs[id].opcode, opcode) != opcode {
            self.record_instr_move(id);
        }
        self.update_summary(id);
    }

    /// Sets the flags of the instruction `id`, except for [`InstrFlags::BUNDLED`], which is preserved.
    pub fn set_flags(&mut self, id: InstrId, flags: InstrFlags) {
        let flags = (flags - InstrFlags::BUNDLED) | (self.instrs[id].flags & InstrFlags::BUNDLED);
        if std::mem::replace(&mut self.instrs[id].flags, flags) != flags {
            self.record_instr_edit(id);
        }
    }

    /// Replaces the operand at `operand_ref`, including its register flags.
    pub fn set_operand(&mut self, operand_ref: OperandRef, operand: impl Into<Operand>) {
        let (old, new) = (self.get_operand(operand_ref), operand.into());
        if old == new {
            return;
        }
        self.record_edit_at(operand_ref, new);
        let slot = self.get_operand_slots(operand_ref.instr).start + operand_ref.index as u32;
        let use_list_key = |operand: Operand| operand.as_reg().map(|operand| (operand.reg, operand.is_def()));
        if use_list_key(old) == use_list_key(new) {
            self.operands[slot as usize] = new;
            self.record_removed_operand(old);
            self.record_new_operand(operand_ref.instr, new);
            if let Operand::Reg(operand) = new
                && let Reg::Virtual(vreg) = operand.reg
            {
                self.vregs[vreg.index()].may_be_killed |= operand.has_flags(RegFlags::KILL);
                self.vregs[vreg.index()].edit_revision = self.revision;
            }
        } else {
            let is_debug = self.instrs[operand_ref.instr].opcode.is_debug();
            self.remove_from_use_list(slot, is_debug);
            self.operands[slot as usize] = new;
            self.add_to_use_list(slot, operand_ref.instr, is_debug);
        }
    }

    /// Applies `update` to the operand at `operand_ref`. Does nothing if the operand is not a register.
    pub fn update_reg(&mut self, operand_ref: OperandRef, update: impl FnOnce(RegOperand) -> RegOperand) {
        if let Operand::Reg(operand) = self.get_operand(operand_ref) {
            self.set_operand(operand_ref, update(operand));
        }
    }

    /// Sets the register of an operand, preserving its flags and its subregister index.
    pub fn set_reg(&mut self, operand_ref: OperandRef, reg: impl Into<Reg>) {
        self.update_reg(operand_ref, |operand| RegOperand { reg: reg.into(), ..operand });
    }

    /// Sets or clears flags of a register operand.
    pub fn set_reg_flags(&mut self, operand_ref: OperandRef, flags: RegFlags, is_set: bool) {
        self.update_reg(
            operand_ref,
            |operand| if is_set { operand.with_flags(flags) } else { operand.without_flags(flags) },
        );
    }

    /// Inserts `operand` at `operand_ref`, shifting the following operands.
    pub fn insert_operand(&mut self, operand_ref: OperandRef, operand: impl Into<Operand>) {
        let operand = operand.into();
        self.record_edit_at(operand_ref, operand);
        let (id, old) = (operand_ref.instr, self.get_operand_slots(operand_ref.instr));
        let (is_debug, count) = (self.instrs[id].opcode.is_debug(), old.len() as u32);
        assert!(
            operand_ref.index <= old.len(),
            "operand index {} exceeds the operand count {count}",
            operand_ref.index
        );
        if count == self.instrs[id].capacity {
            let data = &mut self.instrs[id];
            (data.first_operand, data.capacity) = (self.operands.len() as u32, 2 * count + 2);
            self.operands.resize((data.first_operand + data.capacity) as usize, Operand::Imm(0));
            self.use_list_nodes.resize(self.operands.len(), UseListNode::new_unlinked());
        }
        let (first, index) = (self.instrs[id].first_operand, operand_ref.index as u32);
        let unmoved = if first == old.start { index } else { 0 };
        for from in (unmoved..count).rev() {
            self.move_operand(old.start + from, first + from + u32::from(from >= index), is_debug);
        }
        self.instrs[id].operand_count += 1;
        self.operands[(first + index) as usize] = operand;
        self.add_to_use_list(first + index, id, is_debug);
    }

    /// Appends an implicit `operand` after all operands, or an explicit one after the explicit operands.
    pub fn push_operand(&mut self, id: InstrId, operand: impl Into<Operand>) {
        let (instr, operand) = (self.get_instr(id), operand.into());
        let before = if operand.is_implicit() { instr.operands() } else { instr.get_explicit_operands() };
        self.insert_operand(instr.get_operand_ref(before.len()), operand);
    }

    /// Removes an operand.
    pub fn remove_operand(&mut self, operand_ref: OperandRef) {
        let (slots, is_debug) =
            (self.get_operand_slots(operand_ref.instr), self.instrs[operand_ref.instr].opcode.is_debug());
        assert!(operand_ref.index < slots.len(), "operand index {} is out of range", operand_ref.index);
        self.record_edit_at(operand_ref, self.get_operand(operand_ref));
        let removed = slots.start + operand_ref.index as u32;
        self.remove_from_use_list(removed, is_debug);
        (removed + 1..slots.end).for_each(|slot| self.move_operand(slot, slot - 1, is_debug));
        self.instrs[operand_ref.instr].operand_count -= 1;
    }

    /// Replaces all defs and uses of `old` with `new`.
    pub fn replace_reg_with(&mut self, old: VReg, new: VReg) {
        let operand_refs: Vec<OperandRef> =
            self.iter_defs(old).chain(self.iter_uses(old)).chain(self.iter_debug_uses(old)).collect();
        operand_refs.into_iter().for_each(|operand_ref| self.set_reg(operand_ref, new));
    }

    /// Replaces every use of `old` with `new`, composing subregister indices. `new` must have each subregister of
    /// `old` that is used. The caller must check that `new` is legal in each user.
    pub fn replace_uses(&mut self, old: VReg, new: impl Into<RegOperand>) {
        let new = new.into();
        let operand_refs: Vec<OperandRef> = self.iter_uses(old).chain(self.iter_debug_uses(old)).collect();
        for operand_ref in operand_refs {
            self.update_reg(operand_ref, |operand| {
                let sub_operand = new.get_sub_reg(operand.sub).expect("`new` has each used subregister of `old`");
                RegOperand {
                    reg: sub_operand.reg,
                    sub: sub_operand.sub,
                    ..operand.without_flags(RegFlags::KILL).with_flags(new.flags & RegFlags::UNDEF)
                }
            });
        }
    }

    /// Sets `internal` on each use of a virtual register that an earlier member of its bundle defines. A pass that
    /// inserts instructions into bundles calls this at its end.
    pub fn mark_internal_uses(&mut self) {
        let (mut defined, mut internal) = (rustc_hash::FxHashSet::default(), Vec::new());
        for instr in self.iter_all_instrs().take_while(|_| self.may_have_bundles()) {
            if !instr.flags().contains(InstrFlags::BUNDLED) {
                defined.clear();
            }
            let uses = instr.iter_regs().filter(|(_, operand)| !operand.is_def() && defined.contains(&operand.reg));
            internal.extend(uses.map(|(index, _)| instr.get_operand_ref(index)));
            let defs = instr.iter_defs().filter(|def| def.reg.as_vreg().is_some() && instr.opcode() != op::BUNDLE);
            defined.extend(defs.map(|def| def.reg));
        }
        internal.into_iter().for_each(|operand_ref| self.set_reg_flags(operand_ref, RegFlags::INTERNAL, true));
    }

    /// Sets the debug uses of `vreg` to `$noreg`, and removes the `debug-instr-number` of its def.
    pub fn drop_debug_uses(&mut self, vreg: VReg) {
        if let Some(def) = self.get_vreg_def(vreg).map(|def| def.id) {
            self.drop_debug_number(def);
        }
        let operand_refs: Vec<OperandRef> = self.iter_debug_uses(vreg).collect();
        operand_refs.into_iter().for_each(|operand_ref| self.set_operand(operand_ref, PhysReg::NONE));
    }

    /// Removes the `debug-instr-number` of an instruction whose value has changed, or which duplicates another.
    pub fn drop_debug_number(&mut self, id: InstrId) {
        self.revision += u64::from(self.instrs[id].annotations.debug_number.take().is_some());
    }

    /// Removes the debug location of an instruction that no longer corresponds to one source line.
    pub fn drop_debug_location(&mut self, id: InstrId) {
        self.revision += u64::from(self.instrs[id].annotations.debug_location.take().is_some());
    }

    /// Clears the kill flags of `vreg`. Takes constant time if [`may_be_killed`](Self::may_be_killed) is false.
    pub fn clear_kill_flags(&mut self, vreg: VReg) {
        if self.may_be_killed(vreg) {
            let operand_refs: Vec<OperandRef> = self.iter_uses(vreg).collect();
            operand_refs.into_iter().for_each(|operand_ref| self.set_reg_flags(operand_ref, RegFlags::KILL, false));
            self.vregs[vreg.index()].may_be_killed = false;
        }
    }
}
