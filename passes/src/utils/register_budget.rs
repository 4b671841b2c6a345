//! Decides whether the estimated register pressure allows a rewrite.

use std::cell::OnceCell;

use mir::analysis::{BlockPressure, RegPressure, compute_register_budget};
use mir::target::{Flag, RegFile, feature};
use mir::{BlockId, Function, VReg};
use slotmap::SecondaryMap;

/// The number of SGPRs that a kernel can use at full occupancy and that a function can use without saving them, less a
/// margin for the scheduler. A kernel with calls is allocated all SGPRs anyway.
const KERNEL_SGPRS: u32 = 60;
const CALLING_KERNEL_SGPRS: u32 = 100;
const FUNCTION_SGPRS: u32 = 36;

/// The number of allocatable callee-saved SGPRs. A function must save each one that it uses; a kernel need not.
const CALLEE_SAVED_SGPRS: u32 = 36;

/// The size of the widest SGPR tuple that fits in callee-saved registers, which alternate with caller-saved ones in
/// groups of this size.
const MAX_CALLEE_SAVED_TUPLE_SGPRS: u32 = 8;

/// The estimated number of SGPRs across a call above which llc-22's allocator starts to evict a tuple that fits in
/// callee-saved registers, and above which its handling of a wider tuple is unstable. Both are empirical.
const MAX_SGPRS_ACROSS_CALLS_WITH_TUPLE: u32 = 44;
const MAX_SGPRS_ACROSS_CALLS_WITH_WIDE_TUPLE: u32 = 64;

/// The number of VGPRs that a function can use without saving them, less a margin.
const FUNCTION_VGPRS: u32 = 38;

/// The assumed error of the VGPR estimate, in either direction, relative to the scheduled and allocated code.
const VGPR_MARGIN: u32 = 8;

/// The cost of recomputing a value after a call instead of keeping it live across the call.
#[derive(Clone, Copy)]
pub(crate) enum RecomputationCost {
    /// One move.
    Move,
    /// ALU instructions.
    Arithmetic,
    /// A load, which is slower than reloading the value from a spill to VGPR lanes.
    Load,
}

/// The register pressure and the register limits of one function, computed on first use.
///
/// It does not observe edits. A pass that extends live ranges reports them to [`RegisterBudget::update_pressure`].
#[derive(Default)]
pub(crate) struct RegisterBudget {
    estimate: OnceCell<PressureEstimate>,
    has_spilled_sgpr_tuple: OnceCell<bool>,
}

struct PressureEstimate {
    blocks: SecondaryMap<BlockId, BlockPressure>,
    /// The number of VGPRs that the function can use without losing occupancy or exceeding its attributes.
    full_occupancy_vgprs: u32,
    /// The pressure up to which a live range may be extended.
    peak_limit: RegPressure,
}

impl PressureEstimate {
    fn compute(func: &Function) -> PressureEstimate {
        let (subtarget, blocks) = (&func.subtarget, BlockPressure::compute(func));
        let allocatable = |file| compute_register_budget(func, file) as u32;
        let has_unified_file = subtarget.has_feature(feature::GFX90A_INSTS);
        let agprs = blocks.values().map(|block| block.peak.agprs).max().filter(|_| has_unified_file).unwrap_or(0);
        let max_waves = subtarget.compute_occupancy(1);
        let vector_regs = (1..256).take_while(|&count| subtarget.compute_occupancy(count) == max_waves).count() as u32;
        let full_occupancy_vgprs = vector_regs.saturating_sub(agprs).min(allocatable(RegFile::Vector));
        let vgprs = full_occupancy_vgprs.saturating_sub(VGPR_MARGIN);
        let (sgprs, vgprs) = match func.info.is_entry {
            true if blocks.values().any(|block| block.across_calls.is_some()) => (CALLING_KERNEL_SGPRS, vgprs),
            true => (KERNEL_SGPRS, vgprs),
            false => (FUNCTION_SGPRS, vgprs.min(FUNCTION_VGPRS)),
        };
        let peak_limit = RegPressure { sgprs: sgprs.min(allocatable(RegFile::Scalar)), vgprs, agprs: 0 };
        PressureEstimate { blocks, full_occupancy_vgprs, peak_limit }
    }
}

impl RegisterBudget {
    fn get_estimate(&self, func: &Function) -> &PressureEstimate {
        self.estimate.get_or_init(|| PressureEstimate::compute(func))
    }

    /// Returns true if another value of pressure `weight` can be live throughout `block` without lowering occupancy or
    /// adding a spill that is more expensive than `recomputation_cost`.
    pub(crate) fn can_add_live_value(
        &self,
        func: &Function,
        block: BlockId,
        weight: RegPressure,
        recomputation_cost: RecomputationCost,
    ) -> bool {
        let estimate = self.get_estimate(func);
        let BlockPressure { peak, across_calls, widest_sgpr_tuple_across_calls } = estimate.blocks[block];
        let sgprs = match recomputation_cost {
            _ if !func.info.is_entry => 0,
            RecomputationCost::Move => 0,
            RecomputationCost::Arithmetic => CALLEE_SAVED_SGPRS,
            // The allocator may evict the tuple instead of the value, and then reloads it from memory after each call.
            RecomputationCost::Load if widest_sgpr_tuple_across_calls >= MAX_CALLEE_SAVED_TUPLE_SGPRS => {
                MAX_SGPRS_ACROSS_CALLS_WITH_TUPLE
            }
            RecomputationCost::Load => CALLING_KERNEL_SGPRS,
        };
        // A register file that the value is not in may already exceed its limit.
        let fits = |current: RegPressure, limit: RegPressure| (current + weight).is_within_limit(limit.max(current));
        fits(peak, estimate.peak_limit)
            && across_calls.is_none_or(|current| fits(current, RegPressure { sgprs, ..RegPressure::default() }))
    }

    /// Applies `change` to the pressure of `block`, if it has been computed.
    pub(crate) fn update_pressure(&mut self, block: BlockId, change: impl Fn(RegPressure) -> RegPressure) {
        if let Some(estimate) = self.estimate.get_mut() {
            let pressure = &mut estimate.blocks[block];
            (pressure.peak, pressure.across_calls) = (change(pressure.peak), pressure.across_calls.map(&change));
        }
    }

    /// Returns true if `block` needs more VGPRs than full occupancy allows, so that its schedule determines occupancy.
    pub(crate) fn is_occupancy_limited(&self, func: &Function, block: BlockId) -> bool {
        let estimate = self.get_estimate(func);
        estimate.blocks[block].peak.vgprs > estimate.full_occupancy_vgprs + VGPR_MARGIN
    }

    /// Returns true if an SGPR tuple that is too wide for the callee-saved registers is live across a call, in a block
    /// with more than [`MAX_SGPRS_ACROSS_CALLS_WITH_WIDE_TUPLE`] SGPRs across a call.
    ///
    /// The allocator then splits, spills or reloads the tuple. Any change to the scalar live ranges or the CFG can add
    /// a stack slot for it, or a reload after each call.
    pub(crate) fn has_spilled_sgpr_tuple(&self, func: &Function) -> bool {
        *self.has_spilled_sgpr_tuple.get_or_init(|| {
            let is_spilled = |block: &BlockPressure| {
                block.widest_sgpr_tuple_across_calls > MAX_CALLEE_SAVED_TUPLE_SGPRS
                    && block
                        .across_calls
                        .is_some_and(|pressure| pressure.sgprs > MAX_SGPRS_ACROSS_CALLS_WITH_WIDE_TUPLE)
            };
            // The scans are much faster than the estimate, and most functions fail the first.
            func.iter_vregs().any(|vreg| is_wide_sgpr_tuple(func, vreg))
                && func.iter_all_instrs().any(|instr| instr.has_property(Flag::Call))
                && self.get_estimate(func).blocks.values().any(is_spilled)
        })
    }
}

/// Returns true if `vreg` is an SGPR tuple that does not fit in callee-saved registers.
pub(crate) fn is_wide_sgpr_tuple(func: &Function, vreg: VReg) -> bool {
    func.get_reg_class(vreg)
        .is_some_and(|class| class.get_bit_width() > 32 * MAX_CALLEE_SAVED_TUPLE_SGPRS && class.is_sgpr())
}
