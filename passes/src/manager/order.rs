//! Checks a pass order against the properties that each pass requires, sets and clears.

use mir::{Diagnostic, Function, Instr};

use crate::{Pass, Pipeline, Stage, Step};

/// Tracks the properties that are known to be absent after a sequence of passes.
#[derive(Clone, Default)]
pub struct OrderCheck {
    missing_properties: Vec<(Stage, MissingReason)>,
}

/// Why a property is absent.
#[derive(Clone, Copy)]
enum MissingReason {
    Cleared(&'static str),
    /// This earlier pass requires or sets this incompatible property.
    Excluded(&'static str, Stage),
    /// Only this later pass sets it.
    SetLater(&'static str),
}

/// Lowering is irreversible, so the first property of each pair permanently excludes the second.
const EXCLUSIONS: [(Stage, Stage); 3] =
    [(Stage::SELECTED, Stage::GENERIC), (Stage::ALLOCATED, Stage::GENERIC), (Stage::ALLOCATED, Stage::SSA)];

fn describe_stage(stage: Stage) -> &'static str {
    match stage {
        Stage::SSA => "MIR in SSA form",
        Stage::SELECTED => "selected instructions",
        Stage::ALLOCATED => "allocated registers",
        Stage::LEGAL_COPIES => "legal copies",
        _ => "generic MIR",
    }
}

/// Returns true if `instr` copies a vector register to an SGPR, which [`Stage::LEGAL_COPIES`] excludes.
pub fn is_illegal_copy(instr: Instr) -> bool {
    let func = instr.func;
    instr.as_copy().is_some_and(|(dst, src)| func.is_sgpr(dst.reg) && func.is_vector_reg(src.reg))
}

impl OrderCheck {
    /// Returns the initial state for any order of `passes` on `functions`. If there is an illegal copy and one of
    /// `passes` legalizes copies, each pass that requires legal copies must follow that pass.
    pub fn from_functions<'f>(functions: impl IntoIterator<Item = &'f Function>, passes: &[&Pass]) -> OrderCheck {
        let legalizing_pass = passes.iter().find(|pass| pass.effect.gives.contains(Stage::LEGAL_COPIES));
        let pending_pass =
            legalizing_pass.filter(|_| functions.into_iter().any(|func| func.iter_all_instrs().any(is_illegal_copy)));
        OrderCheck {
            missing_properties: Vec::from_iter(
                pending_pass.map(|pass| (Stage::LEGAL_COPIES, MissingReason::SetLater(pass.name))),
            ),
        }
    }

    /// Appends `pipeline` to the sequence, or returns the reason why it cannot run next.
    pub fn add_pipeline(&mut self, pipeline: &Pipeline) -> Result<(), String> {
        pipeline.steps().iter().try_for_each(|step| match step {
            Step::Pass(pass) => self.add_pass(pass),
            Step::Fixpoint(inner) => {
                self.add_pipeline(inner)?;
                // The second iteration starts from the properties that the first one leaves.
                inner.collect_passes().into_iter().try_for_each(|pass| self.add_pass(pass))
            }
        })
    }

    /// Returns true if no property required by `pipeline` is permanently invalidated.
    pub fn can_run_later(&self, pipeline: &Pipeline) -> bool {
        let mut invalidated =
            self.missing_properties.iter().filter(|(_, cause)| !matches!(cause, MissingReason::SetLater(_)));
        invalidated.all(|(stage, _)| pipeline.collect_passes().iter().all(|pass| !pass.needs.contains(*stage)))
    }

    fn add_pass(&mut self, pass: &Pass) -> Result<(), String> {
        if let Some(&(stage, cause)) = self.missing_properties.iter().find(|(stage, _)| pass.needs.contains(*stage)) {
            let explanation = match cause {
                MissingReason::Cleared(other) => format!("it comes after {other}, which does not keep that"),
                MissingReason::Excluded(other, later) => format!("after {other} there are {}", describe_stage(later)),
                MissingReason::SetLater(other) => format!("it comes before {other}, which makes them legal"),
            };
            return Err(format!("{} needs {}, but {explanation}", pass.name, describe_stage(stage)));
        }
        self.missing_properties.retain(|(stage, _)| !pass.effect.gives.contains(*stage));
        let cleared = pass.effect.loses.iter().map(|stage| (stage, MissingReason::Cleared(pass.name)));
        let reached = EXCLUSIONS.iter().filter(|(later, _)| (pass.needs | pass.effect.gives).contains(*later));
        let excluded = reached.map(|&(later, earlier)| (earlier, MissingReason::Excluded(pass.name, later)));
        for (stage, cause) in cleared.chain(excluded) {
            if self.missing_properties.iter().all(|missing| missing.0 != stage) {
                self.missing_properties.push((stage, cause));
            }
        }
        Ok(())
    }
}

impl Pipeline {
    /// Returns an error if the order of the passes is invalid for `func`.
    pub fn check_order(&self, func: &Function) -> Result<(), Diagnostic> {
        let make_error =
            |reason| Diagnostic::from_line(func.line, format!("impossible order for '{}': {reason}", func.name));
        OrderCheck::from_functions([func], &self.collect_passes()).add_pipeline(self).map_err(make_error)
    }
}
