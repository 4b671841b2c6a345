//! Replaces a DPP move and all its users, or none of them.

use itertools::Itertools;
use mir::analysis::Analyses;
use mir::legality::constrain_operand_classes;
use mir::target::{OpName, op, reg};
use mir::{Function, InsertPoint, Instr, InstrId, OperandRef, RegFlags, VReg};
use smallvec::SmallVec;

use super::moves::{DppMove, Fill};
use super::user::build_dpp_user;
use crate::Context;
use crate::utils::local_scans::is_exec_unchanged_before_use;

/// The maximum number of uses of a move, as in llc.
const MAX_USES: usize = 10;

type OperandRefs = SmallVec<OperandRef, 4>;

/// The uses of the result of a move.
#[derive(Default)]
struct MoveUses {
    /// The sources of VALU instructions.
    sources: OperandRefs,
    /// The inputs of the `REG_SEQUENCE` instructions that some of `sources` read it through.
    sequence_inputs: OperandRefs,
}

/// Returns the uses of `vreg`, the result of `def`, if all of them run under the same EXEC.
fn collect_local_uses(def: Instr, vreg: VReg) -> Option<OperandRefs> {
    let func = def.func;
    let is_local = |user: Instr| is_exec_unchanged_before_use(def, user) && !user.is_in_bundle();
    (func.count_uses(vreg) <= MAX_USES && func.iter_users(vreg).all(is_local)).then(|| func.iter_uses(vreg).collect())
}

impl MoveUses {
    fn collect(mov: Instr) -> Option<MoveUses> {
        let (func, mut uses) = (mov.func, MoveUses::default());
        for use_ref in collect_local_uses(mov, mov.get_dst_vreg()?)? {
            let user = func.get_instr(use_ref.instr);
            func.get_operand(use_ref).as_reg().filter(|used| used.sub.is_none() && used.reads_reg())?;
            if user.opcode() != op::REG_SEQUENCE {
                uses.sources.push(use_ref);
                continue;
            }
            let position = user.get_operand(use_ref.index + 1).as_sub_reg_index()?;
            for tuple_use in collect_local_uses(user, user.get_dst_vreg()?)? {
                let sub = func.get_operand(tuple_use).as_reg()?.sub;
                if sub.get_lane_mask() & position.get_lane_mask() != 0 {
                    uses.sources.push((sub == position).then_some(tuple_use)?);
                }
            }
            uses.sequence_inputs.push(use_ref);
        }
        (!uses.sources.is_empty() && uses.sources.iter().map(|use_ref| use_ref.instr).all_unique()).then_some(uses)
    }
}

pub(super) fn combine_move(func: &mut Function, context: &mut Context, analyses: &Analyses, id: InstrId) -> Option<()> {
    let mov = DppMove::from_instr(func.get_instr(id), analyses)?;
    let uses = MoveUses::collect(mov.instr)?;
    let replacements: Vec<_> =
        uses.sources.iter().map(|&use_ref| build_dpp_user(&mov, use_ref)).collect::<Option<_>>()?;
    // Every lane is written, so the tied operand need not keep a value live.
    let undefined_class =
        func.get_reg_class(mov.instr.get_dst_vreg()?).filter(|_| mov.fill == Fill::Zero && !mov.is_old_undefined);
    let (source, rule) = (mov.source.reg.as_vreg()?, if mov.fill == Fill::Zero { "all-lanes" } else { "identity" });
    context.fire(rule).then_some(())?;

    let undefined = undefined_class.map(|class| func.create_vreg(class));
    if let Some(undefined) = undefined {
        func.insert(InsertPoint::Before(id), func.build_instr(op::IMPLICIT_DEF).add_def(undefined));
    }
    for (use_ref, mut new) in uses.sources.into_iter().zip(replacements) {
        if let Some(undefined) = undefined.filter(|_| new.get_desc().has_operand(OpName::Old)) {
            new = new.with_operand(OpName::Old, undefined);
        }
        let new = func.replace(use_ref.instr, new);
        constrain_operand_classes(func, new);
        // As in llc, the implicit def is all of VCC, even in wave32.
        let vcc_def = func.get_instr(new).find_def_index(reg::VCC).map(|index| OperandRef { instr: new, index });
        if let Some(vcc_def) = vcc_def.filter(|&vcc_def| func.get_operand(vcc_def).is_implicit()) {
            func.set_reg(vcc_def, reg::VCC);
        }
    }
    func.erase(id);
    func.clear_kill_flags(source);
    for input in uses.sequence_inputs {
        match func.try_get_instr(input.instr).and_then(Instr::get_dst_vreg) {
            Some(tuple) if func.count_uses(tuple) == 0 => func.erase(input.instr),
            Some(tuple) => {
                func.set_reg_flags(input, RegFlags::UNDEF, true);
                func.drop_debug_uses(tuple);
            }
            None => {}
        }
    }
    Some(())
}
