//! Register class selection for PHIs whose results are used only in AGPRs.

use mir::target::{RegFile, op};
use mir::{Function, InstrId, VReg};
use rustc_hash::FxHashSet;

use super::legalize::legalize_generic_operands;
use super::reg_classes::get_equivalent_class;
use crate::Context;

/// Moves `phi` to AGPRs if it has only AGPR uses, and then processes the PHIs that define its inputs. Legalizes the
/// inputs of each vector PHI that it visits.
pub(super) fn process_phi_node(func: &mut Function, context: &mut Context, phi: InstrId) {
    let mut worklist = vec![phi];
    while let Some(id) = worklist.pop() {
        let Some(result) = func.try_get_instr(id).and_then(|phi| phi.get_dst_vreg()) else { continue };
        if !func.is_agpr(result) && !func.is_boolean(result) && has_only_agpr_uses(func, result) {
            func.set_reg_class(result, get_equivalent_class(func, RegFile::Accumulator, result));
            let sources =
                func.get_instr(id).iter_incoming().filter_map(|(_, value, _)| func.get_vreg_def(value.reg.as_vreg()?));
            worklist.extend(sources.filter(|def| def.opcode() == op::PHI).map(|def| def.id));
            context.count_rewrite("PHI moved to AGPRs");
        }
        legalize_generic_operands(func, id);
    }
}

fn has_only_agpr_uses(func: &Function, value: VReg) -> bool {
    let (mut worklist, mut visited) = (vec![value], FxHashSet::default());
    while let Some(vreg) = worklist.pop() {
        for user in func.iter_users(vreg) {
            if !func.is_agpr(vreg) && !user.as_copy().is_some_and(|(dst, _)| func.is_agpr(dst.reg)) {
                return false;
            }
            worklist.extend(
                user.get_dst_vreg()
                    .filter(|&next| matches!(user.opcode(), op::COPY | op::REG_SEQUENCE) && visited.insert(next)),
            );
        }
    }
    func.count_uses(value) > 0
}
