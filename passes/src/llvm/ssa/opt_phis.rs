//! `opt-phis`: erases cycles of PHIs that carry a single value or whose results are unused.

use mir::analysis::Analyses;
use mir::{Diagnostic, Function, Instr, InstrId, RegOperand, VReg};
use smallvec::SmallVec;

use crate::utils::reuse::VRegAttrs;
use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "opt-phis",
    summary: "Erase PHIs that have one value or no use",
    needs: Stage::SSA.union(Stage::DEFINED_FIRST),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

/// The maximum number of PHIs in a cycle, as in llc.
const MAX_PHIS: usize = 15;

type PhiList = SmallVec<InstrId, MAX_PHIS>;

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let phis: Vec<InstrId> = func.iter_blocks().flat_map(|block| func.iter_phis(block)).map(|phi| phi.id).collect();
    let analyses = context.get_analyses(func);
    for id in phis {
        let Some((phi, result)) = func.try_get_instr(id).and_then(|phi| Some((phi, phi.get_dst_vreg()?))) else {
            continue;
        };
        if let Some(value) = find_single_value(phi, result, &analyses) {
            if let Some(attributes) = VRegAttrs::compute_common_attrs(func, value, result)
                && is_same_storage(func, value, result)
                && context.fire("single-value")
            {
                attributes.apply_to_vreg(func, value);
                func.erase(id);
                func.replace_uses(result, value);
                func.clear_kill_flags(value);
            }
        } else if let Some(dead_phis) = collect_dead_phis(phi)
            && context.fire("dead-cycle")
        {
            dead_phis.into_iter().for_each(|id| func.erase(id));
        }
    }
    Ok(())
}

/// Adds `phi` to `phis` unless it is there. Returns `None` if that exceeds [`MAX_PHIS`].
fn insert_phi(phis: &mut PhiList, phi: InstrId) -> Option<()> {
    if !phis.contains(&phi) {
        (phis.len() < MAX_PHIS).then(|| phis.push(phi))?;
    }
    Some(())
}

/// Returns true if both registers have one value per wave, or both have one per lane. After a divergent loop, the
/// former has the value of the last iteration, and the latter that of each lane's own last iteration.
fn is_same_storage(func: &Function, first: VReg, second: VReg) -> bool {
    func.get_reg_class(first).is_some() && func.is_sgpr(first) == func.is_sgpr(second)
}

/// Returns the only register that reaches `phi` through PHIs, each of which may read it through one copy.
fn find_single_value(phi: Instr, result: VReg, analyses: &Analyses) -> Option<VReg> {
    let func = phi.func;
    let get_defined_vreg = |operand: RegOperand| operand.as_full_vreg().filter(|_| operand.reads_reg());
    let (mut phis, mut visited_count, mut value) = (PhiList::from([phi.id]), 0, None);
    while let Some(&id) = phis.get(visited_count) {
        visited_count += 1;
        analyses.preserves_vector_uses(func.get_instr(id)).then_some(())?;
        for (_, incoming, _) in func.get_instr(id).iter_incoming() {
            let incoming = get_defined_vreg(incoming)?;
            let copy_source = Some(func.get_vreg_def(incoming)?)
                .filter(|&def| def.as_copy().is_some() && analyses.preserves_vector_uses(def))
                .and_then(|copy| get_defined_vreg(copy.get_reg(1)?));
            // A copy to or from a boolean is a conversion.
            let source = copy_source
                .filter(|&source| func.get_bit_width(source) == func.get_bit_width(incoming))
                .unwrap_or(incoming);
            match func.get_vreg_def(source)? {
                def if def.opcode().is_phi() && is_same_storage(func, source, result) => insert_phi(&mut phis, def.id)?,
                _ => (*value.get_or_insert(source) == source).then_some(())?,
            }
        }
    }
    value
}

/// Returns `phi` and its transitive users, if they are all PHIs.
fn collect_dead_phis(phi: Instr) -> Option<PhiList> {
    let (func, mut phis, mut visited_count) = (phi.func, PhiList::from([phi.id]), 0);
    while let Some(&id) = phis.get(visited_count) {
        visited_count += 1;
        for user in func.iter_users(func.get_instr(id).get_dst_vreg()?) {
            insert_phi(&mut phis, user.opcode().is_phi().then_some(user.id)?)?;
        }
    }
    Some(phis)
}
