//! The read-only view of an instruction.

use super::inline_asm::extra_info;
use super::storage::InstrData;
use super::{
    Annotations, BlockId, Function, InstrFlags, InstrId, MemOperand, Operand, OperandRef, Reg, RegFlags, RegOperand,
    VReg,
};
use crate::target::{Family, Flag, InstrDesc, OpName, Opcode, PhysReg, SubReg, op, reg};

/// A view of one instruction. It borrows the function, so take its [`id`](Instr::id) before an edit.
#[derive(Clone, Copy)]
pub struct Instr<'f> {
    /// The parent function.
    pub func: &'f Function,
    /// The instruction's ID in `func`.
    pub id: InstrId,
    pub(super) data: &'f InstrData,
}

impl Function {
    /// Returns the instruction `id`. Panics if it has been erased.
    #[inline]
    pub fn get_instr(&self, id: InstrId) -> Instr<'_> {
        Instr { func: self, id, data: &self.instrs[id] }
    }

    /// Returns the instruction `id`, or `None` if it has been erased.
    #[inline]
    pub fn try_get_instr(&self, id: InstrId) -> Option<Instr<'_>> {
        Some(Instr { func: self, id, data: self.instrs.get(id)? })
    }

    /// Iterates over all instructions in an unspecified order, which is faster than in layout order.
    #[inline]
    pub fn iter_instrs_unordered(&self) -> impl Iterator<Item = Instr<'_>> {
        self.instrs.iter().map(|(id, data)| Instr { func: self, id, data })
    }

    /// Returns the number of instructions.
    pub fn count_instrs(&self) -> usize {
        self.instrs.len()
    }
}

impl<'f> Instr<'f> {
    /// Returns the opcode.
    #[inline]
    pub fn opcode(self) -> Opcode {
        self.data.opcode
    }

    /// Returns the descriptor of the opcode in the function's release.
    #[inline]
    pub fn get_desc(self) -> InstrDesc {
        self.func.get_desc(self.opcode())
    }

    /// Returns the opcode's family, which is independent of the encoding.
    #[inline]
    pub fn get_family(self) -> Family {
        self.opcode().get_family()
    }

    /// Returns true if the opcode has `flag`.
    #[inline]
    pub fn has_property(self, flag: Flag) -> bool {
        self.opcode().has_property(flag)
    }

    /// Returns the instruction flags.
    #[inline]
    pub fn flags(self) -> InstrFlags {
        self.data.flags
    }

    /// Returns the input line of the instruction or of the one that it was derived from, or 0 if there is none.
    #[inline]
    pub fn line(self) -> u32 {
        self.data.line
    }

    /// Returns the debug location and the other annotations.
    #[inline]
    pub fn annotations(self) -> Annotations {
        self.data.annotations
    }

    /// Returns the memory operands.
    #[inline]
    pub fn get_mem_operands(self) -> &'f [MemOperand] {
        &self.func.mem_operands[self.data.first_mem_operand as usize..][..self.data.mem_operand_count.into()]
    }

    /// Returns all operands: the explicit defs, then the other explicit operands, then the implicit ones.
    #[inline]
    pub fn operands(self) -> &'f [Operand] {
        &self.func.operands[self.data.first_operand as usize..][..self.data.operand_count as usize]
    }

    /// Returns the operands without the trailing implicit ones.
    #[inline]
    pub fn get_explicit_operands(self) -> &'f [Operand] {
        let operands = self.operands();
        &operands[..operands.iter().rposition(|operand| !operand.is_implicit()).map_or(0, |last| last + 1)]
    }

    /// Returns the operand at `index`. Panics if `index` is out of range.
    #[inline]
    pub fn get_operand(self, index: usize) -> Operand {
        self.operands()[index]
    }

    /// Returns a reference to the operand at `index`.
    #[inline]
    pub fn get_operand_ref(self, index: usize) -> OperandRef {
        OperandRef { instr: self.id, index }
    }

    /// Returns a reference to the operand `name`.
    #[inline]
    pub fn get_named_operand_ref(self, name: OpName) -> Option<OperandRef> {
        Some(self.get_operand_ref(self.get_desc().get_operand_index(name)?))
    }

    /// Returns the operand `name`.
    #[inline]
    pub fn get_named_operand(self, name: OpName) -> Option<Operand> {
        self.operands().get(self.get_desc().get_operand_index(name)?).copied()
    }

    /// Returns the immediate operand `name`, such as `clamp` or source modifiers, or 0 if there is none.
    #[inline]
    pub fn get_named_imm(self, name: OpName) -> i64 {
        self.get_named_operand(name).and_then(Operand::as_imm).unwrap_or(0)
    }

    /// Returns the operand at `index`, if it exists and is a register.
    #[inline]
    pub fn get_reg(self, index: usize) -> Option<RegOperand> {
        self.operands().get(index)?.as_reg()
    }

    /// Returns the first operand, if it is an explicit def.
    #[inline]
    pub fn get_dst(self) -> Option<RegOperand> {
        self.get_reg(0).filter(|operand| operand.is_def() && !operand.has_flags(RegFlags::IMPLICIT))
    }

    /// Returns the register of [`get_dst`](Self::get_dst), if it is virtual and has no subregister index.
    #[inline]
    pub fn get_dst_vreg(self) -> Option<VReg> {
        self.get_dst()?.as_full_vreg()
    }

    /// Iterates over the register operands and their indices.
    #[inline]
    pub fn iter_regs(self) -> impl DoubleEndedIterator<Item = (usize, RegOperand)> + use<'f> {
        self.operands().iter().enumerate().filter_map(|(index, operand)| Some((index, operand.as_reg()?)))
    }

    /// Iterates over the register defs, including implicit ones.
    #[inline]
    pub fn iter_defs(self) -> impl Iterator<Item = RegOperand> + use<'f> {
        self.iter_regs().map(|(_, operand)| operand).filter(|operand| operand.is_def())
    }

    /// Iterates over the physical registers that are defined, except SCC. Usually it need not read the operands.
    #[inline]
    pub fn iter_phys_defs_except_scc(self) -> impl Iterator<Item = PhysReg> + use<'f> {
        let operands = if self.data.may_define_phys_reg { self.operands() } else { &[] };
        let defs = operands.iter().filter_map(|operand| operand.as_reg()).filter(|operand| operand.is_def());
        defs.filter_map(|def| def.reg.as_phys_reg()).filter(|&reg| reg != reg::SCC)
    }

    /// Iterates over the register uses, including implicit and `undef` ones.
    #[inline]
    pub fn iter_uses(self) -> impl Iterator<Item = RegOperand> + use<'f> {
        self.iter_regs().map(|(_, operand)| operand).filter(|operand| !operand.is_def())
    }

    /// Returns the index of the first def that overlaps `reg`.
    #[inline]
    pub fn find_def_index(self, reg: impl Into<Reg>) -> Option<usize> {
        let reg = reg.into();
        self.iter_regs().find(|(_, operand)| operand.is_def() && operand.reg.overlaps_reg(reg)).map(|entry| entry.0)
    }

    /// Returns the index of the first use that overlaps `reg`.
    #[inline]
    pub fn find_use_index(self, reg: impl Into<Reg>) -> Option<usize> {
        let reg = reg.into();
        self.iter_regs().find(|(_, operand)| !operand.is_def() && operand.reg.overlaps_reg(reg)).map(|entry| entry.0)
    }

    /// Iterates over the uses and, for the head of a bundle, the members' uses of values defined outside the bundle. A
    /// bundle reads all of those before it writes any register, whether or not its `BUNDLE` lists them.
    #[inline]
    pub fn iter_external_uses(self) -> impl Iterator<Item = RegOperand> + use<'f> {
        self.iter_uses().chain(self.iter_bundle_member_uses())
    }

    #[inline]
    fn iter_bundle_member_uses(self) -> impl Iterator<Item = RegOperand> + use<'f> {
        let is_head = self.func.may_have_bundles() && !self.flags().contains(InstrFlags::BUNDLED);
        let members = is_head.then(|| self.iter_bundle().skip(1).filter(|member| !member.opcode().is_debug()));
        members
            .into_iter()
            .flatten()
            .flat_map(Instr::iter_uses)
            .filter(|operand| !operand.has_flags(RegFlags::INTERNAL))
    }

    /// Returns true if the instruction, or the bundle that it heads, reads a register that overlaps `reg`. Debug uses
    /// do not count.
    #[inline]
    pub fn reads_register(self, reg: impl Into<Reg>) -> bool {
        let reg = reg.into();
        let is_read = |operand: RegOperand| operand.reads_reg() && operand.reg.overlaps_reg(reg);
        self.iter_regs().any(|(_, operand)| is_read(operand)) && !self.opcode().is_debug()
            || self.func.may_have_bundles() && self.iter_bundle_member_uses().any(is_read)
    }

    /// Returns true if the instruction may write any part of `reg`, through a def or a register mask.
    #[inline]
    pub fn modifies_register(self, reg: impl Into<Reg>) -> bool {
        let reg = reg.into();
        let clobbered = || reg.as_phys_reg().filter(|&reg| !self.func.is_reserved(reg));
        self.operands().iter().any(|operand| match operand {
            Operand::Reg(operand) => operand.is_def() && operand.reg.overlaps_reg(reg),
            Operand::RegMask(mask) => {
                clobbered().is_some_and(|reg| !reg.get_units().all(|unit| mask.preserves_unit(unit)))
            }
            Operand::CustomRegMask(_) => clobbered().is_some(),
            _ => false,
        }) || reg == reg::MODE.into() && self.writes_mode_implicitly()
    }

    /// Returns true if a def that overlaps `reg` is not marked dead.
    pub fn has_live_def(self, reg: PhysReg) -> bool {
        self.iter_defs().any(|operand| operand.reg.overlaps_reg(reg.into()) && !operand.has_flags(RegFlags::DEAD))
    }

    /// Returns the index of the def that the operand at `index` is tied to.
    #[inline]
    pub fn find_tied_def(self, index: usize) -> Option<usize> {
        self.get_reg(index)?.tied.map(usize::from).or_else(|| self.get_desc().get_operand_info(index)?.get_tied_def())
    }

    /// Iterates over the operand index, value and predecessor of each incoming value of a PHI.
    pub fn iter_incoming(self) -> impl Iterator<Item = (usize, RegOperand, BlockId)> + use<'f> {
        self.iter_operand_pairs().filter_map(|(index, value, block)| Some((index, value.as_reg()?, block.as_block()?)))
    }

    /// Iterates over the operand index, value and subregister index of each input of a `REG_SEQUENCE`.
    pub fn iter_reg_sequence_inputs(self) -> impl Iterator<Item = (usize, RegOperand, SubReg)> + use<'f> {
        self.iter_operand_pairs()
            .filter_map(|(index, value, sub)| Some((index, value.as_reg()?, sub.as_sub_reg_index()?)))
    }

    fn iter_operand_pairs(self) -> impl Iterator<Item = (usize, Operand, Operand)> + use<'f> {
        let pairs = self.operands().get(1..).unwrap_or_default().as_chunks::<2>().0;
        pairs.iter().zip((1..).step_by(2)).map(|(pair, index)| (index, pair[0], pair[1]))
    }

    /// Returns the destination and the source, if the instruction is a `COPY`.
    #[inline]
    pub fn as_copy(self) -> Option<(RegOperand, RegOperand)> {
        if self.opcode() == op::COPY { self.get_reg(0).zip(self.get_reg(1)) } else { None }
    }

    /// Returns the next non-debug instruction in the block.
    pub fn find_next_non_debug(self) -> Option<Instr<'f>> {
        self.iter_following().find(|instr| !instr.opcode().is_debug())
    }

    /// Returns the previous non-debug instruction in the block.
    pub fn find_previous_non_debug(self) -> Option<Instr<'f>> {
        self.iter_preceding().find(|instr| !instr.opcode().is_debug())
    }

    /// Returns true if the instruction is the head or a member of a bundle.
    #[inline]
    pub fn is_in_bundle(self) -> bool {
        let is_bundled = |instr: Instr| instr.flags().contains(InstrFlags::BUNDLED);
        self.func.may_have_bundles() && (is_bundled(self) || self.get_next_instr().is_some_and(is_bundled))
    }

    /// Iterates over the instruction and the following members of its bundle.
    pub fn iter_bundle(self) -> impl Iterator<Item = Instr<'f>> {
        std::iter::successors(Some(self), |instr| {
            instr.get_next_instr().filter(|next| next.flags().contains(InstrFlags::BUNDLED))
        })
    }

    #[inline]
    fn has_effect(self, flag: Flag, inline_asm_bit: i64) -> bool {
        let has_asm_flag =
            || self.operands().get(1).and_then(|info| info.as_imm()).is_some_and(|info| info & inline_asm_bit != 0);
        self.has_property(flag) || self.opcode().is_inline_asm() && has_asm_flag()
    }

    /// Returns true if the instruction may read memory.
    #[inline]
    pub fn may_load(self) -> bool {
        self.has_effect(Flag::MayLoad, extra_info::MAY_LOAD)
    }

    /// Returns true if the instruction may write memory.
    #[inline]
    pub fn may_store(self) -> bool {
        self.has_effect(Flag::MayStore, extra_info::MAY_STORE)
    }

    /// Returns true if the instruction has side effects that its operands and memory flags do not model.
    #[inline]
    pub fn has_side_effects(self) -> bool {
        self.has_effect(Flag::SideEffects, extra_info::SIDE_EFFECTS)
    }

    /// Returns true if the result depends on the set of active lanes.
    #[inline]
    pub fn is_convergent(self) -> bool {
        self.has_effect(Flag::Convergent, extra_info::CONVERGENT) && !self.flags().contains(InstrFlags::NO_CONVERGENT)
    }

    /// Returns true if the instruction may raise a floating-point exception and is not marked `nofpexcept`.
    #[inline]
    pub fn may_raise_fp_exception(self) -> bool {
        self.has_property(Flag::MayRaiseFpException) && !self.flags().contains(InstrFlags::NO_FP_EXCEPT)
    }

    /// Returns true if the instruction may make a volatile or ordered atomic access, or one with no memory operand.
    pub fn has_ordered_memory_access(self) -> bool {
        let is_ordered = |access: &MemOperand| !access.is_unordered();
        (self.may_load() || self.may_store() || self.has_property(Flag::Call) || self.has_side_effects())
            && (self.get_mem_operands().is_empty() || self.get_mem_operands().iter().any(is_ordered))
    }
}
