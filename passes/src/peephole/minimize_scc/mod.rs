//! `si-minimize-scc`: shortens the live ranges of SCC, and removes the code that saves and recomputes it.
//!
//! A *test* is an instruction whose only live result is SCC: a compare, a copy to `$scc`, or an operation whose other
//! result is dead. [`origins`] finds an earlier SCC def with the same or the inverse value, [`reuse`] finds the
//! cheapest way to make it reach the test's users, and [`edit`] applies that. Unlike the rules of
//! [`rewrite`](crate::rewrite), this pass moves instructions and tracks physical registers, so it also works after
//! register allocation.

mod edit;
mod flow;
mod invert;
mod motion;
mod origins;
pub(crate) mod rejection;
mod reuse;

use mir::analysis::{Analyses, scc};
use mir::target::{Flag, op};
use mir::{Diagnostic, Function, Instr, InstrId};

use crate::{Context, Pass};
use edit::DeadCodeCandidates;
use flow::DataFlow;
use rejection::PASS_NAME;

pub(crate) const PASS: Pass =
    Pass::peephole(PASS_NAME, "Shorten SCC's live ranges, and remove the code that saves and recomputes it", run_pass);

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    // Liveness across blocks is computed once per iteration, so the next iteration may find more dead code.
    loop {
        let revision = func.revision();
        let scc_defs: Vec<InstrId> = func.iter_all_instrs().filter(has_live_scc_def).map(|instr| instr.id).collect();
        context.with_preserved_exec(func, |func, context, analyses| remove_tests(func, context, analyses, &scc_defs));
        if func.revision() == revision {
            context.with_preserved_exec(func, |func, context, _| {
                scc_defs.into_iter().for_each(|id| motion::sink_to_first_user(func, context, id));
            });
            return Ok(());
        }
    }
}

fn has_live_scc_def(instr: &Instr) -> bool {
    (instr.has_property(Flag::Salu) || instr.opcode() == op::COPY) && instr.has_live_def(mir::target::reg::SCC)
}

fn remove_tests(func: &mut Function, context: &mut Context, analyses: &Analyses, scc_defs: &[InstrId]) {
    let mut dead_candidates = DeadCodeCandidates::default();
    for &id in scc_defs {
        let mut next = Some(id);
        while let Some(test) = next.take().and_then(|id| func.try_get_instr(id)) {
            let flow = DataFlow { func, analyses };
            let is_candidate = flow.is_test(test) && !scc::is_dead_after(test);
            let removal = is_candidate
                .then(|| flow.find_origins(test).find_map(|origin| flow.plan_test_removal(test, origin)))
                .flatten();
            if let Some(removal) = removal.filter(|removal| context.fire(removal.rule)) {
                log::debug!(target: PASS_NAME, "{} removes `{test}`", removal.rule);
                // The new SCC def may itself be a test.
                next = removal.remove_test(func, context, &mut dead_candidates);
            }
        }
    }
    dead_candidates.eliminate_dead_code(func);
}
