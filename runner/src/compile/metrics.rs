//! The properties of a function's final code that must not be worse than with llc alone.

use std::fmt;

use mir::analysis::RegPressure;
use mir::exchange::Snapshot;
use mir::target::{Flag, Generation, PhysReg, Subtarget, op};
use mir::{Function, Instr};

use crate::plugin::FinalCodeObserver;

/// Returns one more than the highest register index that `func` uses in each register file.
fn count_allocated_registers(func: &Function) -> RegPressure {
    let get_extent = |reg: PhysReg| {
        let (file, index) = reg.get_file_and_index()?;
        Some(RegPressure::from_file_count(file, index as u32 + reg.get_bit_width().div_ceil(32)))
    };
    let operands = func.iter_all_instrs().filter(|instr| !instr.opcode().is_debug()).flat_map(Instr::operands);
    operands.filter_map(|operand| get_extent(operand.as_phys_reg()?)).fold(RegPressure::default(), RegPressure::max)
}

/// Returns the number of waves per SIMD that `counts` allow in a kernel with calls.
fn compute_calling_kernel_occupancy(counts: RegPressure, subtarget: &Subtarget) -> u32 {
    let vector_waves = counts.compute_occupancy(subtarget);
    // VCC, the flat scratch base and the XNACK mask also take SGPRs. Each limit that is exceeded costs one wave.
    let (special_count, limits): (u32, &[u32]) = match subtarget.generation() {
        Generation::Gfx6 | Generation::Gfx7 => (4, &[48, 56, 64, 72, 80]),
        Generation::Gfx8 | Generation::Gfx9 => (6, &[80, 88, 100]),
        _ => return vector_waves as u32,
    };
    let scalar_waves = 10 - limits.iter().filter(|&&limit| counts.sgprs + special_count > limit).count();
    vector_waves.min(scalar_waves) as u32
}

pub(super) struct FunctionMetrics {
    pub(super) name: String,
    subtarget: Subtarget,
    pub(super) is_entry: bool,
    pub(super) has_calls: bool,
    /// The function's own registers, excluding those of callees.
    pub(super) register_counts: RegPressure,
    /// The number of waves per SIMD, for an entry function.
    occupancy: Option<u32>,
    /// The bytes of scratch memory per lane, excluding those of callees.
    frame_size: u64,
    /// The number of waits for all outstanding loads of a kind. It grows if loads are serialized.
    full_wait_count: usize,
}

/// The metrics of each function, in the order of compilation.
#[derive(Default)]
pub(super) struct ModuleMetrics(pub(super) Vec<FunctionMetrics>);

impl FinalCodeObserver for ModuleMetrics {
    fn observe_function(&mut self, Snapshot { func, frame_size, .. }: &Snapshot) {
        self.0.push(FunctionMetrics {
            name: func.name.clone(),
            subtarget: func.subtarget,
            is_entry: func.info.is_entry,
            has_calls: func.iter_all_instrs().any(|instr| instr.has_property(Flag::Call)),
            register_counts: count_allocated_registers(func),
            occupancy: None,
            frame_size: *frame_size,
            full_wait_count: func.iter_all_instrs().filter(|&instr| is_full_wait(instr)).count(),
        });
    }

    fn observe_occupancy(&mut self, occupancy: u32) {
        self.0.last_mut().into_iter().for_each(|metrics| metrics.occupancy = Some(occupancy));
    }

    /// For an indirect or external call, LLVM reports no occupancy, and allocates the registers of the largest callable
    /// function in the module.
    fn observe_finish(&mut self) {
        let callable_counts =
            self.0.iter().filter(|function| !function.is_entry).map(|function| function.register_counts);
        let callee_counts = callable_counts.fold(RegPressure::default(), RegPressure::max);
        for function in self.0.iter_mut().filter(|function| function.is_entry) {
            let counts = function.register_counts.max(callee_counts);
            function.occupancy.get_or_insert_with(|| compute_calling_kernel_occupancy(counts, &function.subtarget));
        }
    }
}

/// Returns true if `instr` waits until no vector memory load, or no LDS access, is outstanding.
fn is_full_wait(instr: Instr) -> bool {
    let get_counts = || instr.operands().first().and_then(|operand| operand.as_imm()).unwrap_or(-1);
    match instr.opcode() {
        op::S_WAITCNT => {
            let mut counters = instr.func.subtarget.get_wait_counters(op::S_WAITCNT).into_iter().flatten();
            counters.any(|counter| counter.name != "Expcnt" && counter.extract_count(get_counts()) == 0)
        }
        op::S_WAIT_LOADCNT | op::S_WAIT_DSCNT | op::S_WAIT_LOADCNT_DSCNT => get_counts() == 0,
        _ => false,
    }
}

/// A metric that is worse than with llc alone, with llc's value and the new one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Regression {
    Occupancy(u32, u32),
    Scratch(u64, u64),
    FullWaits(usize, usize),
}

impl fmt::Display for Regression {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Regression::Occupancy(old, new) => write!(formatter, "occupancy {old} -> {new}"),
            Regression::Scratch(old, new) => write!(formatter, "scratch bytes {old} -> {new}"),
            Regression::FullWaits(old, new) => write!(formatter, "full memory waits {old} -> {new}"),
        }
    }
}

impl FunctionMetrics {
    /// Returns the most serious regression relative to `baseline`, if any.
    pub(super) fn find_regression(&self, baseline: &FunctionMetrics) -> Option<Regression> {
        // Any change of the schedule moves a few waits, so only a clear increase shows serialized loads.
        let (old_waits, new_waits) = (baseline.full_wait_count, self.full_wait_count);
        match baseline.occupancy.zip(self.occupancy) {
            Some((old, new)) if new < old => Some(Regression::Occupancy(old, new)),
            _ if self.frame_size > baseline.frame_size => {
                Some(Regression::Scratch(baseline.frame_size, self.frame_size))
            }
            _ if new_waits > old_waits + (old_waits / 4).max(2) => Some(Regression::FullWaits(old_waits, new_waits)),
            _ => None,
        }
    }
}
