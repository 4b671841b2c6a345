//! llc's estimate of the register pressure from a preheader to the current block. It counts defs and last uses.

use mir::analysis::RegPressure;
use mir::target::{RegFile, class, op};
use mir::{BlockId, Function, Instr, RegFlags, RegOperand, VReg};
use rustc_hash::FxHashSet;

use crate::utils::branches::Branches;

/// A signed number of registers, indexed by [`RegFile`].
type Counts = [i64; 3];

/// Returns the change of pressure across `instr`. `get_sign` returns 1 for an operand that starts a live range, -1 for
/// one that ends it, and otherwise 0.
fn compute_change(instr: Instr, mut get_sign: impl FnMut(VReg, RegOperand) -> i64) -> Counts {
    let mut change = Counts::default();
    let operand_count = if instr.opcode() == op::IMPLICIT_DEF { 0 } else { instr.get_desc().get_operand_count() };
    for operand in instr.operands().iter().take(operand_count).filter_map(|operand| operand.as_reg()) {
        let Some(vreg) = operand.reg.as_vreg() else { continue };
        let sign = get_sign(vreg, operand);
        if let Some(class) = instr.func.get_reg_class(vreg).filter(|&class| class != class::VREG_1)
            && let Some(file) = class.get_reg_file()
        {
            change[file as usize] += sign * i64::from(class.get_bit_width().div_ceil(32));
        }
    }
    change
}

fn is_last_use(func: &Function, vreg: VReg, operand: RegOperand) -> bool {
    operand.has_flags(RegFlags::KILL) || func.count_uses(vreg) == 1
}

/// The pressure that hoisting an instruction adds throughout the loop.
#[derive(Clone, Copy)]
pub(super) struct HoistCost(Counts);

impl HoistCost {
    pub(super) fn from_instr(instr: Instr) -> HoistCost {
        HoistCost(compute_change(instr, |vreg, operand| match operand.is_def() {
            true => 1,
            false => -i64::from(is_last_use(instr.func, vreg, operand)),
        }))
    }

    pub(super) fn increases_pressure(self) -> bool {
        self.0.iter().any(|&count| count > 0)
    }
}

pub(super) struct PressureTracker {
    limits: Counts,
    current: Counts,
    seen_vregs: FxHashSet<VReg>,
    /// For each open scope, the maximum pressure on entry to it or to an enclosing scope, less `hoisted`.
    peaks: Vec<Counts>,
    /// The total cost of the hoisted instructions.
    hoisted: Counts,
}

impl PressureTracker {
    pub(super) fn new(func: &Function) -> PressureTracker {
        let (limit, mut limits) = (RegPressure::compute_limit(func), Counts::default());
        for (file, count) in
            [(RegFile::Scalar, limit.sgprs), (RegFile::Vector, limit.vgprs), (RegFile::Accumulator, limit.agprs)]
        {
            limits[file as usize] = count.into();
        }
        let (current, seen_vregs, peaks, hoisted) = Default::default();
        PressureTracker { limits, current, seen_vregs, peaks, hoisted }
    }

    /// Starts a loop with the pressure at the end of `preheader` and of the straight-line code before it.
    pub(super) fn start_loop(&mut self, func: &Function, preheader: BlockId) {
        (self.current, self.seen_vregs, self.peaks) = Default::default();
        let get_predecessor = |&block: &BlockId| match func.get_block(block).predecessors() {
            &[only] if Branches::analyze_block(func, block)?.conditional.is_none() => Some(only),
            _ => None,
        };
        let blocks: Vec<BlockId> =
            std::iter::successors(Some(preheader), get_predecessor).take(func.count_blocks()).collect();
        for instr in blocks.into_iter().rev().flat_map(|block| func.iter_instrs(block)) {
            self.step_forward(instr, true);
        }
    }

    pub(super) fn enter_scope(&mut self) {
        let outer = self.peaks.last().copied().unwrap_or([i64::MIN; 3]);
        self.peaks.push(std::array::from_fn(|file| outer[file].max(self.current[file] - self.hoisted[file])));
    }

    pub(super) fn exit_scope(&mut self) {
        self.peaks.pop();
    }

    /// Advances past `instr`. If `counts_live_ins` is true, the first use of a register starts its live range.
    pub(super) fn step_forward(&mut self, instr: Instr, counts_live_ins: bool) {
        if instr.opcode().is_debug() {
            return;
        }
        let change = compute_change(instr, |vreg, operand| match self.seen_vregs.insert(vreg) {
            _ if operand.is_def() => 1,
            true => i64::from(counts_live_ins && !is_last_use(instr.func, vreg, operand)),
            false => -i64::from(is_last_use(instr.func, vreg, operand)),
        });
        self.current = std::array::from_fn(|file| (self.current[file] + change[file]).max(0));
    }

    pub(super) fn add_hoisted(&mut self, cost: HoistCost) {
        self.hoisted = std::array::from_fn(|file| self.hoisted[file] + cost.0[file]);
    }

    /// Returns true if `cost` raises the pressure of an open scope to the limit.
    pub(super) fn reaches_limit(&self, cost: HoistCost) -> bool {
        self.peaks.last().is_some_and(|peak| {
            (0..3).any(|file| cost.0[file] > 0 && peak[file] + self.hoisted[file] + cost.0[file] >= self.limits[file])
        })
    }
}
