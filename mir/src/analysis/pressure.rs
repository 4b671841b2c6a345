//! Register pressure: the number of simultaneously live registers in each register file.
//!
//! It is measured in the current instruction order. Before scheduling and allocation it is an estimate: the scheduler
//! may raise or lower it, and a tuple counts in full while any of its subregisters is live.

use std::ops::{Add, Sub};

use slotmap::SecondaryMap;

use super::virtual_liveness::{LiveRangeBatch, is_block_local};
use super::{PhysicalLiveness, RegUnitSet};
use crate::target::{Flag, PhysReg, RegFile, Subtarget, class, feature, reg};
use crate::{Bank, BlockId, Constraint, Function, Instr, Operand, Reg, RegOperand, VReg};

/// A count of 32-bit registers for each register file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegPressure {
    /// The number of SGPRs, excluding special registers such as VCC and EXEC.
    pub sgprs: u32,
    /// The number of VGPRs.
    pub vgprs: u32,
    /// The number of AGPRs.
    pub agprs: u32,
}

impl RegPressure {
    /// Returns the maximum pressure in `func`, separately for each register file.
    pub fn compute_peak(func: &Function) -> RegPressure {
        BlockPressure::compute(func).values().fold(RegPressure::default(), |peak, block| peak.max(block.peak))
    }

    /// Returns the pressure that `vreg` contributes while it is live.
    pub fn from_vreg(func: &Function, vreg: VReg) -> RegPressure {
        let dwords = func.get_bit_width(vreg).unwrap_or(32).div_ceil(32);
        match func.get_constraint(vreg) {
            Constraint::Class(class::VREG_1) | Constraint::Bank(Bank::Vcc) => {
                RegPressure::from_file_count(RegFile::Scalar, func.subtarget.get_wave_size() / 32)
            }
            Constraint::Class(class) => {
                RegPressure::from_file_count(class.get_reg_file().unwrap_or(RegFile::Vector), dwords)
            }
            Constraint::Bank(Bank::Sgpr) => RegPressure::from_file_count(RegFile::Scalar, dwords),
            Constraint::Bank(Bank::Agpr) => RegPressure::from_file_count(RegFile::Accumulator, dwords),
            _ => RegPressure::from_file_count(RegFile::Vector, dwords),
        }
    }

    /// Returns `count` registers of `file`, and none of the other files.
    pub fn from_file_count(file: RegFile, count: u32) -> RegPressure {
        match file {
            RegFile::Scalar => RegPressure { sgprs: count, ..RegPressure::default() },
            RegFile::Vector => RegPressure { vgprs: count, ..RegPressure::default() },
            RegFile::Accumulator => RegPressure { agprs: count, ..RegPressure::default() },
        }
    }

    /// Returns the maximum of `self` and `other` for each register file.
    pub fn max(self, other: RegPressure) -> RegPressure {
        self.combine_counts(other, u32::max)
    }

    /// Returns true if no count exceeds the corresponding count of `limit`.
    pub fn is_within_limit(self, limit: RegPressure) -> bool {
        self.max(limit) == limit
    }

    /// Returns the number of waves per SIMD that the VGPR and AGPR counts allow on `subtarget`.
    pub fn compute_occupancy(self, subtarget: &Subtarget) -> usize {
        let has_unified_file = subtarget.has_feature(feature::GFX90A_INSTS) && self.agprs > 0;
        let count =
            if has_unified_file { self.vgprs.next_multiple_of(4) + self.agprs } else { self.vgprs.max(self.agprs) };
        subtarget.compute_occupancy(count as usize)
    }

    #[inline]
    fn combine_counts(self, other: RegPressure, join: impl Fn(u32, u32) -> u32) -> RegPressure {
        RegPressure {
            sgprs: join(self.sgprs, other.sgprs),
            vgprs: join(self.vgprs, other.vgprs),
            agprs: join(self.agprs, other.agprs),
        }
    }
}

impl Add for RegPressure {
    type Output = RegPressure;

    fn add(self, other: RegPressure) -> RegPressure {
        self.combine_counts(other, u32::saturating_add)
    }
}

impl Sub for RegPressure {
    type Output = RegPressure;

    fn sub(self, other: RegPressure) -> RegPressure {
        self.combine_counts(other, u32::saturating_sub)
    }
}

/// The register pressure of one block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockPressure {
    /// The maximum pressure at any point in the block.
    pub peak: RegPressure,
    /// The maximum pressure of the virtual registers that are live across a call, or `None` if the block has no call.
    /// These must be allocated to callee-saved registers.
    pub across_calls: Option<RegPressure>,
    /// The number of SGPRs in the widest virtual register that is live across a call, rounded down to a power of two.
    pub widest_sgpr_tuple_across_calls: u32,
}

impl BlockPressure {
    /// Computes the pressure of every block of `func`.
    pub fn compute(func: &Function) -> SecondaryMap<BlockId, BlockPressure> {
        let referenced = ReferencedRegs::compute(func);
        let phys_liveness = PhysicalLiveness::compute_with_transfer(func, |block, live| {
            referenced.referencing_instrs[block].iter().rev().for_each(|&instr| live.step_backward(instr))
        });
        let mut live = LiveVRegs::new(func);
        let live_outs = live.compute_live_outs(func);
        let measure = |block| {
            live.reset_to_live_out(&live_outs[func.get_block(block).number()]);
            let (mut units, mut referencing_instrs) = (
                phys_liveness.get_live_out(block).clone(),
                referenced.referencing_instrs[block].iter().rev().peekable(),
            );
            let mut physical = referenced.count_live_regs(&units);
            let mut pressure = BlockPressure { peak: live.total + physical, ..BlockPressure::default() };
            for instr in func.iter_instrs(block).rev().filter(|instr| !instr.opcode().is_debug()) {
                // A dead def still occupies a register.
                let mut defs_end = 0;
                for (index, operand) in instr.iter_regs() {
                    if let Some(vreg) = operand.reg.as_vreg().filter(|_| operand.is_def()) {
                        live.set_live(vreg, true);
                        defs_end = index + 1;
                    }
                }
                pressure.peak = pressure.peak.max(live.total + physical);
                for def in instr.operands()[..defs_end].iter().filter_map(|operand| operand.as_reg()) {
                    if let Some(vreg) = def.reg.as_vreg().filter(|_| def.is_def() && !def.reads_reg()) {
                        live.set_live(vreg, false);
                    }
                }
                let references_phys_reg =
                    referencing_instrs.next_if(|referencing_instr| referencing_instr.id == instr.id).is_some();
                if instr.has_property(Flag::Call) {
                    pressure.across_calls = Some(pressure.across_calls.unwrap_or_default().max(live.total));
                    pressure.widest_sgpr_tuple_across_calls =
                        pressure.widest_sgpr_tuple_across_calls.max(live.sgpr_widths.get_max_width());
                }
                for operand in if instr.opcode().is_phi() { &[] } else { instr.operands() } {
                    if let Operand::Reg(used @ RegOperand { reg: Reg::Virtual(vreg), .. }) = *operand
                        && !used.is_def()
                        && used.reads_reg()
                    {
                        live.set_live(vreg, true);
                    }
                }
                if references_phys_reg {
                    units.step_backward(instr);
                    physical = referenced.count_live_regs(&units);
                }
                pressure.peak = pressure.peak.max(live.total + physical);
            }
            (block, pressure)
        };
        func.iter_blocks().map(measure).collect()
    }
}

/// The number of live scalar registers, indexed by the base-2 logarithm of their number of SGPRs.
#[derive(Clone, Copy, Default)]
struct WidthHistogram([u32; 6]);

impl WidthHistogram {
    /// Adds `count` registers of pressure `weight`, if they are scalar.
    #[inline]
    fn add_registers(&mut self, weight: RegPressure, count: i32) {
        if let Some(index) = weight.sgprs.checked_ilog2() {
            let bucket = &mut self.0[(index as usize).min(5)];
            *bucket = bucket.saturating_add_signed(count);
        }
    }

    fn get_max_width(&self) -> u32 {
        self.0.iter().rposition(|&count| count > 0).map_or(0, |index| 1 << index)
    }
}

/// The virtual registers that are live out of a block.
#[derive(Clone, Default)]
struct LiveOut {
    total: RegPressure,
    sgpr_widths: WidthHistogram,
    /// Only the registers that the block references. Listing the live-through ones could take quadratic memory.
    referenced_vregs: Vec<VReg>,
}

/// A set of virtual registers that tracks their total pressure.
struct LiveVRegs {
    weights: Vec<RegPressure>,
    /// A register is in the set if its entry equals `epoch`.
    epochs: Vec<u32>,
    epoch: u32,
    total: RegPressure,
    sgpr_widths: WidthHistogram,
}

impl LiveVRegs {
    fn new(func: &Function) -> LiveVRegs {
        // An `IMPLICIT_DEF` does not occupy a register.
        let is_undefined =
            |vreg| func.get_vreg_def(vreg).is_some_and(|def| def.opcode() == crate::target::op::IMPLICIT_DEF);
        let weight =
            |vreg| if is_undefined(vreg) { RegPressure::default() } else { RegPressure::from_vreg(func, vreg) };
        let weights: Vec<RegPressure> = func.iter_vregs().map(weight).collect();
        LiveVRegs {
            epochs: vec![0; weights.len()],
            weights,
            epoch: 0,
            total: RegPressure::default(),
            sgpr_widths: WidthHistogram::default(),
        }
    }

    /// Returns the live-out registers, indexed by block number.
    fn compute_live_outs(&self, func: &Function) -> Vec<LiveOut> {
        let (mut live_outs, mut ranges) = (vec![LiveOut::default(); func.count_blocks()], LiveRangeBatch::new(func));
        let weight = |vreg: &VReg| self.weights[vreg.index()];
        let mut vregs: Vec<VReg> = func.iter_vregs().filter(|&vreg| !is_block_local(func, vreg)).collect();
        vregs.sort_by_key(|vreg| (weight(vreg).sgprs, weight(vreg).vgprs, weight(vreg).agprs));
        for batch in
            vregs.chunk_by(|a, b| weight(a) == weight(b)).flat_map(|group| group.chunks(LiveRangeBatch::BATCH_SIZE))
        {
            ranges.compute_liveness(batch);
            for (block, live_out) in live_outs.iter_mut().enumerate() {
                let count = ranges.get_live_out_mask(block).count_ones();
                live_out.total =
                    live_out.total.combine_counts(weight(&batch[0]), |total, reg_weight| total + count * reg_weight);
                live_out.sgpr_widths.add_registers(weight(&batch[0]), count.cast_signed());
            }
            for (bit, &vreg) in batch.iter().enumerate() {
                let occurrences = func.iter_defs(vreg).chain(func.iter_uses(vreg));
                let blocks = occurrences
                    .map(|operand_ref| func.get_block(func.get_instr(operand_ref.instr).get_block()).number());
                for block in blocks.filter(|&block| ranges.get_live_out_mask(block) >> bit & 1 != 0) {
                    live_outs[block].referenced_vregs.push(vreg);
                }
            }
        }
        live_outs
    }

    fn reset_to_live_out(&mut self, live: &LiveOut) {
        (self.epoch, self.total, self.sgpr_widths) = (self.epoch + 1, live.total, live.sgpr_widths);
        live.referenced_vregs.iter().for_each(|vreg| self.epochs[vreg.index()] = self.epoch);
    }

    #[inline]
    fn set_live(&mut self, vreg: VReg, is_live: bool) {
        let (entry_epoch, weight) = (&mut self.epochs[vreg.index()], self.weights[vreg.index()]);
        if (*entry_epoch == self.epoch) != is_live {
            *entry_epoch = if is_live { self.epoch } else { 0 };
            self.total = if is_live { self.total + weight } else { self.total - weight };
            self.sgpr_widths.add_registers(weight, if is_live { 1 } else { -1 });
        }
    }
}

/// The general-purpose physical registers that a function references. Live-through registers, such as untouched
/// callee-saved ones, do not count toward its pressure.
struct ReferencedRegs<'f> {
    dwords: Vec<(RegFile, PhysReg)>,
    /// The instructions that reference or clobber such a register, in program order.
    referencing_instrs: SecondaryMap<BlockId, Vec<Instr<'f>>>,
}

impl ReferencedRegs<'_> {
    fn compute(func: &Function) -> ReferencedRegs<'_> {
        let references_phys_reg = |instr: &Instr| {
            instr.operands().iter().any(|operand| match operand {
                Operand::Reg(operand) => {
                    operand.reg.as_phys_reg().is_some_and(is_general_purpose) && !instr.opcode().is_debug()
                }
                other => matches!(other, Operand::RegMask(_)),
            })
        };
        let referencing_instrs: SecondaryMap<_, Vec<_>> = func
            .iter_blocks()
            .map(|block| (block, func.iter_instrs(block).filter(references_phys_reg).collect()))
            .collect();
        let operands = referencing_instrs.values().flatten().flat_map(|instr| instr.iter_regs());
        let full_regs: rustc_hash::FxHashSet<PhysReg> =
            operands.filter_map(|(_, operand)| operand.reg.as_phys_reg()).collect();
        let dwords = |reg: PhysReg| {
            let (file, first) = reg.get_file_and_index()?;
            let numbers = first..first + reg.get_units().len().div_ceil(2);
            Some(numbers.filter_map(move |number| Some((file, PhysReg::from_file_index(file, number, 1)?))))
        };
        let dword_regs: rustc_hash::FxHashSet<_> = full_regs.into_iter().filter_map(dwords).flatten().collect();
        ReferencedRegs { dwords: dword_regs.into_iter().collect(), referencing_instrs }
    }

    fn count_live_regs(&self, live: &RegUnitSet) -> RegPressure {
        let live = self.dwords.iter().filter(|(_, reg)| live.overlaps_reg(*reg));
        live.fold(RegPressure::default(), |sum, &(file, _)| sum + RegPressure::from_file_count(file, 1))
    }
}

#[inline]
fn is_general_purpose(phys_reg: PhysReg) -> bool {
    !matches!(phys_reg, reg::EXEC | reg::MODE | reg::SCC) && phys_reg.get_file_and_index().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::test_utils::parse_function;

    #[test]
    fn reuses_register_of_killed_use() {
        let func = parse_function(
            "bb.0:
              %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
              %1:vreg_64 = V_MOV_B64_PSEUDO 2, implicit $exec
              %2:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
              %3:sreg_64 = S_MOV_B64 3
              %4:vreg_128 = IMPLICIT_DEF
              S_ENDPGM 0, implicit %1, implicit %2, implicit %3, implicit %4",
        );
        assert_eq!(RegPressure::compute_peak(&func), RegPressure { sgprs: 2, vgprs: 3, agprs: 0 });
    }

    #[test]
    fn counts_live_through_values() {
        let func = parse_function(
            "bb.0:
              %0:sreg_32 = S_MOV_B32 1
            \nbb.1:
              %1:sreg_64 = S_MOV_B64 2
              $sgpr30_sgpr31 = SI_CALL %1, 0, csr_amdgpu
            \nbb.2:
              S_ENDPGM 0, implicit %0",
        );
        let middle = BlockPressure::compute(&func)[func.iter_blocks().nth(1).unwrap()];
        assert_eq!((middle.peak.sgprs, middle.across_calls.map(|preserved| preserved.sgprs)), (3, Some(1)));
    }

    #[test]
    fn finds_widest_sgpr_tuple_across_calls() {
        let func = parse_function(
            "bb.0:
              %0:sgpr_64 = COPY $sgpr4_sgpr5
              %1:sgpr_256 = S_LOAD_DWORDX8_IMM %0, 0, 0
              %2:sgpr_512 = S_LOAD_DWORDX16_IMM %0, 32, 0
              $sgpr30_sgpr31 = SI_CALL %0, 0, csr_amdgpu
            \nbb.1:
              $sgpr30_sgpr31 = SI_CALL %2.sub0_sub1, 0, csr_amdgpu
            \nbb.2:
              S_ENDPGM 0, implicit %1",
        );
        let blocks = BlockPressure::compute(&func);
        let widths: Vec<u32> = func.iter_blocks().map(|block| blocks[block].widest_sgpr_tuple_across_calls).collect();
        assert_eq!(widths, [16, 8, 0]);
    }

    #[test]
    fn counts_only_live_gprs_after_allocation() {
        let func = parse_function(
            "bb.0:
              liveins: $vgpr0_vgpr1, $sgpr4
              $vcc = V_CMP_EQ_U32_e64 $sgpr4, $vgpr0, implicit $exec
              $vgpr9 = V_CNDMASK_B32_e32 0, $vgpr1, implicit $vcc, implicit $exec
              S_ENDPGM 0, implicit $vgpr9",
        );
        assert_eq!(RegPressure::compute_peak(&func), RegPressure { sgprs: 1, vgprs: 2, agprs: 0 });
    }
}
