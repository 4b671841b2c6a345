//! Edits of the users of SCC.

use mir::legality::{CandidateInstr, constrain_operand_classes};
use mir::target::{OpName, op};
use mir::{Function, InstrId};

/// Rewrites instruction `id`, a scalar select, a branch or a copy to an integer, to read the inverse of SCC.
pub(crate) fn invert_scc_user(func: &mut Function, id: InstrId) {
    let user = func.get_instr(id);
    match (
        user.opcode(),
        user.as_copy(),
        user.get_named_operand_ref(OpName::Src0).zip(user.get_named_operand_ref(OpName::Src1)),
    ) {
        (op::S_CBRANCH_SCC0, ..) => func.set_opcode(id, op::S_CBRANCH_SCC1),
        (op::S_CBRANCH_SCC1, ..) => func.set_opcode(id, op::S_CBRANCH_SCC0),
        (_, Some((dst, _)), _) => {
            let opcode = if func.get_bit_width(dst) == Some(64) { op::S_CSELECT_B64 } else { op::S_CSELECT_B32 };
            CandidateInstr::new(func, &func.build_instr(opcode).add_def(dst).with_sources([0.into(), 1.into()]))
                .apply_to_instr(func, id);
            constrain_operand_classes(func, id);
        }
        (.., Some((first, second))) => {
            let select_values = (func.get_operand(first), func.get_operand(second));
            func.set_operand(first, select_values.1);
            func.set_operand(second, select_values.0);
        }
        _ => unreachable!("only selects, branches and copies are inverted"),
    }
}
