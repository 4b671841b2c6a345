//! Generates random functions that are valid by construction.
//!
//! A function is a sequence of statements over a pool of values. Operands are biased toward recent values and the
//! constants that rules match, and half of the statements are idioms, so that passes change nearly every function.

mod builder;
mod control;
mod generic;
mod idioms;
mod lowered;
mod opcodes;
mod ssa_idioms;
mod stage;
mod true16;

use fastrand::Rng;
use mir::Function;
use mir::syntax::TargetOptions;
use mir::target::{Os, Release, Subtarget};

use builder::Builder;
pub(super) use opcodes::MODELED_OPCODES;
pub use stage::PipelineStage;

/// The `-mcpu` and `-mattr` values of the targets for which functions are generated, in each release that has
/// the CPU.
pub const TARGETS: [(&str, &str); 19] = [
    ("tahiti", ""),
    ("gfx700", ""),
    ("gfx803", ""),
    ("gfx900", ""),
    ("gfx906", ""),
    ("gfx90a", ""),
    ("gfx942", ""),
    ("gfx950", ""),
    ("gfx1010", ""),
    ("gfx1030", ""),
    ("gfx1030", "+wavefrontsize64"),
    ("gfx1100", "-real-true16"),
    ("gfx1150", ""),
    ("gfx1200", ""),
    ("gfx1200", "+wavefrontsize64"),
    ("gfx1250", ""),
    ("gfx1251", ""),
    ("gfx1170", ""),
    ("gfx1310", ""),
];

/// A generated function with its stage and target.
pub struct Sample {
    /// The generated function.
    pub func: Function,
    /// The stage that `func` imitates.
    pub stage: PipelineStage,
    /// The target for which `func` was generated.
    pub target: TargetOptions,
}

/// Generates the function for `seed`, for one of [`TARGETS`]. The result is deterministic.
pub fn generate_sample(seed: u64) -> Sample {
    use PipelineStage::*;
    let mut rng = Rng::with_seed(seed);
    let stage =
        [Isel, Isel, Isel, Selected, Selected, Selected, Selected, Selected, Allocated, Generic][rng.usize(..10)];
    let (cpu, features) = TARGETS[rng.usize(..TARGETS.len())];
    let subtargets = Release::iter_all().filter_map(|release| Subtarget::new(release, Os::Unknown, cpu, features).ok());
    let subtarget = rng.choice(subtargets.collect::<Vec<_>>()).expect("TARGETS lists only valid targets");
    let func = generate_function(Function::new(format!("seed_{seed}"), subtarget), stage, rng);
    Sample { func, stage, target: TargetOptions { release: subtarget.release(), ..TargetOptions::new(cpu, features) } }
}

/// Fills the empty function `func` with random code that imitates `stage`.
pub(super) fn generate_function(func: Function, stage: PipelineStage, rng: Rng) -> Function {
    if stage == PipelineStage::Generic {
        generic::generate_function(func, rng)
    } else {
        generate_selected_function(Builder::new(func, stage, rng))
    }
}

fn generate_selected_function(mut builder: Builder) -> Function {
    builder.emit_arguments();
    let statement_count = builder.rng.usize(2..14);
    builder.emit_statements(statement_count, 2);
    // Undefined bits and lanes come last, because a branch on them would end every run.
    if builder.stage == PipelineStage::Selected && builder.sample_one_in(4) {
        if builder.rng.bool() {
            builder.emit_exec_writes()
        } else {
            builder.emit_undef_use()
        }
        builder.emit_statements(2, 0);
    }
    if builder.stage == PipelineStage::Selected && builder.sample_one_in(8) {
        builder.emit_lowered_if(0);
    }
    builder.emit_result_uses();
    if !builder.sample_one_in(8) {
        builder.set_liveness_flags();
    }
    builder.func
}
