//! The cost functions that a search can minimize.

use std::sync::LazyLock;

use mir::analysis::{DominatorTree, LoopInfo, RegPressure};
use mir::cost::{Cost, coalesce_copies, uses_vector_unit};
use mir::{Function, Instr};
use passes::{Context, Pipeline, Registry};

/// The cost to minimize.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Objective {
    /// Machine instructions
    Instructions,
    /// VALU instructions
    #[value(aliases = ["vector", "valu"])]
    VectorInstructions,
    /// Code size in bytes
    Bytes,
    /// Estimated issue cycles, assuming a trip count of 8 for each loop
    Cycles,
    /// The peak number of live VGPRs and AGPRs
    #[value(aliases = ["register-pressure", "vgprs"])]
    Pressure,
    /// The peak number of live SGPRs
    #[value(alias = "sgprs")]
    ScalarPressure,
}

/// The cost and the register usage of one function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measurement {
    pub cost: u64,
    /// Includes the AGPRs.
    pub vgprs: u32,
    pub sgprs: u32,
    /// The number of waves per SIMD.
    pub occupancy: u32,
}

const ASSUMED_TRIP_COUNT: u64 = 8;
/// Loop depth is clamped to this value, so that sums cannot overflow.
const MAX_LOOP_DEPTH: u32 = 6;

static DCE_PIPELINE: LazyLock<Pipeline> = LazyLock::new(|| {
    Pipeline::parse_passes("dead-mi-elimination", &Registry::builtin()).expect("the pass is built in")
});

impl Objective {
    /// Returns the unit of the cost, in the plural.
    pub fn get_unit_name(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::VectorInstructions => "vector instructions",
            Self::Bytes => "bytes",
            Self::Cycles => "cycles",
            Self::Pressure => "vector registers",
            Self::ScalarPressure => "scalar registers",
        }
    }

    /// Returns the cost of `func` and its peak register pressure.
    pub fn measure_function(self, func: Function) -> Measurement {
        let func = erase_dead_code(func);
        let (subtarget, cost, peak) = (func.subtarget, self.compute_cost(func.clone()), compute_peak_pressure(func));
        let occupancy = peak.compute_occupancy(&subtarget) as u32;
        Measurement { cost, vgprs: peak.vgprs + peak.agprs, sgprs: peak.sgprs, occupancy }
    }

    /// Returns the cost of `func`, excluding dead code and coalescable copies.
    pub fn compute_cost(self, func: Function) -> u64 {
        let func = erase_dead_code(func);
        let sum_metric = |metric: fn(Instr) -> u32| func.iter_all_instrs().map(|instr| u64::from(metric(instr))).sum();
        match self {
            Self::Instructions => sum_metric(|instr| Cost::compute(instr).instructions),
            Self::VectorInstructions => {
                sum_metric(|instr| if uses_vector_unit(instr) { Cost::compute(instr).instructions } else { 0 })
            }
            Self::Bytes => sum_metric(|instr| Cost::compute(instr).bytes),
            Self::Cycles => {
                let loops = LoopInfo::compute(&func, &DominatorTree::compute(&func));
                let get_weight =
                    |instr: Instr| ASSUMED_TRIP_COUNT.pow(loops.get_loop_depth(instr.get_block()).min(MAX_LOOP_DEPTH));
                func.iter_all_instrs().map(|instr| u64::from(Cost::compute(instr).cycles) * get_weight(instr)).sum()
            }
            Self::Pressure | Self::ScalarPressure => {
                let peak = compute_peak_pressure(func);
                u64::from(if self == Self::Pressure { peak.vgprs + peak.agprs } else { peak.sgprs })
            }
        }
    }
}

fn erase_dead_code(mut func: Function) -> Function {
    DCE_PIPELINE.run_passes(&mut func, &mut Context::default(), &mut ()).expect("the pass has no required properties");
    func
}

fn compute_peak_pressure(mut func: Function) -> RegPressure {
    coalesce_copies(&mut func);
    RegPressure::compute_peak(&func)
}
