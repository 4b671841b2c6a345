//! `llc:NAME`: a placeholder for an LLVM pass. It takes part in order checks; the `runner` crate executes it.

use mir::{Diagnostic, Function};

use crate::{Context, Effect, Pass, Stage};

const PREFIX: &str = "llc:";

/// The required properties and effects of llc's passes. Any other pass is assumed to require none and preserve all.
const KNOWN_PASSES: &[(&[&str], Stage, Effect)] = &[
    (
        &["amdgpu-prelegalizer-combiner", "localizer", "legalizer", "amdgpu-postlegalizer-combiner"],
        Stage::GENERIC,
        Effect::KEEPS_ALL,
    ),
    (&["regbankselect", "amdgpu-regbankselect"], Stage::GENERIC, Effect::from_set_properties(Stage::BANKS)),
    (&["amdgpu-regbanklegalize", "amdgpu-regbank-combiner"], Stage::GENERIC.union(Stage::BANKS), Effect::KEEPS_ALL),
    (&["instruction-select"], Stage::GENERIC.union(Stage::BANKS), Effect::from_set_properties(Stage::SELECTED)),
    (&["si-fix-sgpr-copies"], SELECTED_SSA, Effect::from_set_properties(Stage::LEGAL_COPIES)),
    (&["machine-cse", "opt-phis", "early-machinelicm"], Stage::SSA, Effect::KEEPS_ALL),
    (
        &["si-fold-operands", "peephole-opt", "si-peephole-sdwa", "si-load-store-opt", "gcn-dpp-combine"],
        SELECTED_SSA.union(Stage::LEGAL_COPIES),
        Effect::KEEPS_ALL,
    ),
    (&["si-i1-copies", "si-opt-vgpr-liverange", "livevars"], SELECTED_SSA, Effect::KEEPS_ALL),
    (
        &["phi-node-elimination", "twoaddressinstruction", "register-coalescer", "greedy", "regallocbasic"],
        Stage::SELECTED,
        Effect { gives: Stage::empty(), loses: Stage::SSA },
    ),
    (&["virtregrewriter", "regallocfast"], Stage::SELECTED, Effect { gives: Stage::ALLOCATED, loses: Stage::SSA }),
    (&["machine-cp", "postra-machine-sink", "machine-latecleanup"], Stage::ALLOCATED, Effect::KEEPS_ALL),
];

/// Passes that preserve all properties but are required for correct or complete code.
const REQUIRED_PASSES: &[&str] = &[
    "legalizer",
    "amdgpu-global-isel-divergence-lowering",
    "amdgpu-regbanklegalize",
    "si-i1-copies",
    "finalize-isel",
    "processimpdefs",
    "si-lower-control-flow",
    "si-wqm",
    "si-lower-sgpr-spills",
    "si-lower-wwm-copies",
    "si-fix-vgpr-copies",
    "prologepilog",
    "prolog-epilog",
    "postrapseudos",
    "si-memory-legalizer",
    "si-insert-waitcnts",
    "si-mode-register",
    "si-late-branch-lowering",
    "post-RA-hazard-rec",
    "amdgpu-wait-sgpr-hazards",
    "branch-relaxation",
];

const SELECTED_SSA: Stage = Stage::SELECTED.union(Stage::SSA);

impl Pass {
    /// Returns the placeholder pass for `step_name` if it has the form `llc:NAME`.
    pub(crate) fn parse_llc_pass(step_name: &str) -> Result<Option<Pass>, String> {
        let Some(name) = step_name.strip_prefix(PREFIX) else { return Ok(None) };
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')) {
            return Err(format!("'{step_name}' names no pass of llc; write, for example, llc:machine-scheduler"));
        }
        let known_pass = KNOWN_PASSES.iter().find(|row| row.0.contains(&name));
        let (needs, effect) = known_pass.map_or((Stage::empty(), Effect::KEEPS_ALL), |row| (row.1, row.2));
        Ok(Some(Pass {
            // The leak is bounded by the command line, and the name is used until the process exits.
            name: step_name.to_owned().leak(),
            summary: "An LLVM pass, run by llc",
            needs,
            effect,
            is_optional: effect == Effect::KEEPS_ALL && !REQUIRED_PASSES.contains(&name),
            run: report_llc_required,
        }))
    }

    /// Returns `NAME` if this is an `llc:NAME` step.
    pub fn get_llc_name(&self) -> Option<&'static str> {
        self.name.strip_prefix(PREFIX)
    }
}

fn report_llc_required(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    Err(Diagnostic::from_line(func.line, format!("{} needs llc, which cannot be started from here", context.pass())))
}
