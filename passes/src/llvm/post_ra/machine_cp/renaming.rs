//! Determines which copies can be propagated, and which operands can take another register.

use mir::target::{Flag, OpName, PhysReg, op, reg};
use mir::{Instr, RegFlags, RegOperand};

/// A copy between disjoint registers.
#[derive(Clone, Copy)]
pub(super) struct RegCopy {
    pub(super) dst: PhysReg,
    pub(super) src: PhysReg,
    pub(super) dst_flags: RegFlags,
    pub(super) src_flags: RegFlags,
    /// True if the copy writes only the active lanes.
    pub(super) is_vector: bool,
    /// True if the registers do not have the same bits afterward: one is SCC, or they differ in width.
    pub(super) is_conversion: bool,
}

impl RegCopy {
    pub(super) fn from_instr(instr: Instr) -> Option<RegCopy> {
        let (dst_operand, src_operand) = instr.as_copy().filter(|_| !instr.is_in_bundle())?;
        let (dst, src) = (dst_operand.reg.as_phys_reg()?, src_operand.reg.as_phys_reg()?);
        let is_vector = instr.func.is_vector_reg(dst);
        let is_conversion = [dst, src].contains(&reg::SCC) || dst.get_bit_width() != src.get_bit_width();
        let (dst_flags, src_flags) = (dst_operand.flags, src_operand.flags);
        (!dst.overlaps_reg(src) && (is_vector || !instr.func.is_vector_reg(src))).then_some(RegCopy {
            dst,
            src,
            dst_flags,
            src_flags,
            is_vector,
            is_conversion,
        })
    }

    /// Returns the part of the source that is copied to `reg`, if `reg` is a part of the destination.
    pub(super) fn find_source_of(self, reg: PhysReg) -> Option<PhysReg> {
        if reg == self.dst {
            return Some(self.src);
        }
        let offset = reg.get_units().start.checked_sub(self.dst.get_units().start)?;
        let start = self.src.get_units().start + offset;
        PhysReg::from_units(start..start + reg.get_units().len()).filter(|&part| {
            self.dst.covers_reg(reg) && self.src.covers_reg(part) && !self.src.is_constant() && !self.is_conversion
        })
    }
}

/// Returns the register of operand `index` if only its register class restricts the choice of that register.
pub(super) fn get_renamable_reg(instr: Instr, index: usize) -> Option<PhysReg> {
    let operand = instr.get_reg(index).filter(|operand| operand.has_flags(RegFlags::RENAMABLE))?;
    let reg = operand.reg.as_phys_reg()?;
    let is_tied_to_operand = |(other, _): (usize, RegOperand)| instr.find_tied_def(other) == Some(index);
    let is_renamable = !operand.flags.intersects(RegFlags::IMPLICIT | RegFlags::UNDEF)
        && !instr.has_property(if operand.is_def() { Flag::ExtraDefRegAllocReq } else { Flag::ExtraSrcRegAllocReq })
        && !instr.is_in_bundle()
        // The registers of the two halves of a VOPD instruction must be in different banks.
        && !instr.get_desc().has_operand(OpName::VdstX)
        && instr.find_tied_def(index).is_none()
        && !(operand.is_def() && instr.iter_regs().any(is_tied_to_operand))
        // An implicit operand may name the tuple that an indexed access selects from.
        && !instr.iter_regs().any(|(_, other)| other.has_flags(RegFlags::IMPLICIT) && other.reg.overlaps_reg(operand.reg))
        && (!instr.func.is_vector_reg(reg) || accesses_only_active_lanes(instr));
    is_renamable.then_some(reg)
}

fn accesses_only_active_lanes(instr: Instr) -> bool {
    let opcode = instr.opcode();
    let is_whole_wave = instr.may_read_inactive_lanes()
        || opcode.has_property(Flag::Spill) && opcode.name().contains("WWM")
        || matches!(opcode, op::V_SET_INACTIVE_B32 | op::WWM_COPY);
    opcode == op::COPY || instr.reads_register(reg::EXEC) && !is_whole_wave
}

/// Returns true if operand `index` of `instr` has a register class, and `reg` is legal there.
pub(super) fn accepts_reg(instr: Instr, index: usize, reg: PhysReg) -> bool {
    let is_in_class =
        instr.get_required_reg_class(index).is_some_and(|class| class.contains_reg(reg, instr.func.get_release()));
    let operand = instr.get_reg(index).map(|operand| RegOperand { reg: reg.into(), ..operand });
    is_in_class
        && (instr.opcode().is_inline_asm() || operand.is_some_and(|operand| instr.is_operand_legal(index, operand)))
}
