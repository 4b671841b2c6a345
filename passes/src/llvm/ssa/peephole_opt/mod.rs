//! `peephole-opt`: shortens chains of copies, folds move-immediates, and erases scalar compares with zero.

mod compares;
mod copies;
mod immediates;
mod state;

use mir::target::{Flag, op};
use mir::{Diagnostic, Function, InstrId};

use crate::{Context, Effect, Pass, Stage};
use state::PeepholeOpt;

pub(crate) const PASS: Pass = Pass {
    name: "peephole-opt",
    summary: "Shorten copy chains, fold move-immediates and erase redundant compares",
    needs: Stage::SSA.union(Stage::SELECTED).union(Stage::LEGAL_COPIES).union(Stage::DEFINED_FIRST),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let blocks: Vec<_> = func.iter_blocks().collect();
    let mut pass = PeepholeOpt::new(func, context);
    for block in blocks {
        pass.start_block();
        let mut next = pass.func.iter_instrs(block).next().map(|instr| instr.id);
        while let Some(instr) = next.map(|id| pass.func.get_instr(id)) {
            let id = instr.id;
            next = instr.get_next_instr().map(|next| next.id);
            if !instr.is_in_bundle() {
                pass.visit_instr(id);
            }
        }
    }
    Ok(())
}

impl PeepholeOpt<'_> {
    fn visit_instr(&mut self, id: InstrId) -> Option<()> {
        match self.func.get_instr(id).opcode() {
            op::COPY => self
                .rewrite_sources(id)
                .or_else(|| self.reuse_earlier_copy(id))
                .or_else(|| self.erase_restoring_copy(id))
                .or_else(|| self.fold_immediate_into_copy(id)),
            op::REG_SEQUENCE | op::INSERT_SUBREG => self.rewrite_sources(id),
            opcode if opcode.has_property(Flag::Compare) && opcode.has_property(Flag::Salu) => self.erase_compare(id),
            _ => self.record_constant(id).or_else(|| self.fold_immediate_into_multiply_add(id)),
        }
    }
}
