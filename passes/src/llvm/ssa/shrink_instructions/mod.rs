//! `si-shrink-instructions`: selects shorter encodings, and sets the register allocation hints that enable them.

mod scalar;
mod state;
mod swap;
mod vector;

use mir::legality::CandidateInstr;
use mir::target::{Flag, op};
use mir::{Diagnostic, Function, InstrId, Properties};
use rustc_hash::FxHashMap;

use crate::{Context, Effect, Pass, Stage};
use state::ShrinkInstructions;

pub(crate) const PASS: Pass = Pass {
    name: "si-shrink-instructions",
    summary: "Use 32-bit encodings and short constants",
    needs: Stage::empty(),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let (ids, is_post_ra) = (func.collect_instr_ids(), func.properties.contains(Properties::NO_VREGS));
    let mut pass = ShrinkInstructions { func, context, is_post_ra, hints: FxHashMap::default() };
    for id in ids {
        pass.visit_instr(id);
    }
    pass.hints.into_iter().for_each(|(vreg, hint)| func.set_allocation_hint(vreg, Some(hint)));
    Ok(())
}

impl ShrinkInstructions<'_> {
    fn visit_instr(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.try_get_instr(id).filter(|instr| !instr.is_in_bundle())?;
        match instr.opcode() {
            op::COPY | op::V_MOV_B16_t16_e32 => self.match_swap(id),
            op::V_MOV_B32_e32 => self.shrink_move_imm(id).or_else(|| self.match_swap(id)),
            op::S_MOV_B32 => self.shrink_move_imm(id),
            op::S_ADD_I32 | op::S_MUL_I32 => self.shrink_scalar_add_mul(id),
            op::S_AND_B32 | op::S_OR_B32 | op::S_XOR_B32 => self.shrink_scalar_logic_op(id),
            _ if instr.has_property(Flag::Sopc) && instr.has_property(Flag::Compare) => self.shrink_scalar_compare(id),
            _ if instr.has_property(Flag::Mimg) && self.is_post_ra => {
                self.try_rewrite("sequential-address", id, CandidateInstr::convert_to_non_nsa(instr)?)
            }
            _ if instr.has_property(Flag::Vop3) => self.shrink_mad_fma(id).or_else(|| self.shrink_vop3(id)),
            _ => None,
        }
    }
}
