//! Applies a validated rewrite to the function.

use mir::analysis::scc;
use mir::legality::constrain_operand_classes;
use mir::target::SubReg;
use mir::{Function, InsertPoint, InstrId, RegFlags, RegOperand, VReg};
use smallvec::SmallVec;

use super::plan::{MAX_STEPS, PlannedInstr};
use crate::utils::changed_values::invalidate_changed_values;

/// A legal replacement for the root.
pub(super) struct Rewrite {
    pub(super) root: InstrId,
    /// The steps to insert, with their indices in the plan. The last one defines the root's register.
    pub(super) steps: Vec<(usize, PlannedInstr)>,
    /// The register that replaces all uses of the root's result, if there are no steps.
    pub(super) replacement_vreg: Option<VReg>,
    pub(super) insert_point: InsertPoint,
    /// The instructions that lose their integer poison-generating flags.
    pub(super) affected_instrs: SmallVec<InstrId, 8>,
    /// The registers that lose their debug uses.
    pub(super) changed_vregs: SmallVec<VReg, 8>,
    /// The instructions to erase, starting with the root.
    pub(super) dead_instrs: SmallVec<InstrId, 8>,
}

impl Rewrite {
    /// Edits `func`, and calls `revisit` for each instruction that may now match a rule.
    pub(super) fn apply_rewrite(self, func: &mut Function, mut revisit: impl FnMut(InstrId)) {
        /// The maximum number of users of the root's result that are revisited.
        const MAX_USERS: usize = 16;
        let root = func.get_instr(self.root);
        let Some(dst) = root.get_dst() else { return };
        dst.reg
            .as_vreg()
            .into_iter()
            .flat_map(|vreg| func.iter_users(vreg).take(MAX_USERS))
            .for_each(|user| revisit(user.id));
        let dead = self.dead_instrs.iter().map(|&id| func.get_instr(id));
        let released_vregs: SmallVec<VReg, 16> =
            dead.clone().flat_map(|instr| instr.iter_uses()).filter_map(|used| used.reg.as_vreg()).collect();
        let scc_defs: SmallVec<InstrId, 2> = dead
            .filter(|&instr| scc::reads_scc(instr))
            .filter_map(|instr| Some(scc::find_reaching_def(instr)?.id))
            .collect();
        invalidate_changed_values(func, &self.changed_vregs, &self.affected_instrs);
        if let Some((old, new)) = dst.as_full_vreg().zip(self.replacement_vreg) {
            func.get_reg_class(old).and_then(|class| func.constrain_reg_class(new, class));
            func.replace_uses(old, new);
        }
        self.insert_steps(func, dst).into_iter().for_each(&mut revisit);
        self.dead_instrs.iter().for_each(|&id| func.erase(id));
        for id in scc_defs {
            if func.try_get_instr(id).is_some_and(scc::is_dead_after) {
                scc::set_flag(func, id, RegFlags::DEAD, true);
                revisit(id);
            }
        }
        for vreg in released_vregs.into_iter().filter(|&vreg| func.count_uses(vreg) <= 2) {
            func.get_vreg_def(vreg).into_iter().chain(func.iter_users(vreg)).for_each(|instr| revisit(instr.id));
        }
    }

    fn insert_steps(&self, func: &mut Function, dst: RegOperand) -> SmallVec<InstrId, 4> {
        let (mut results, mut inserted, mut insert_point) = ([dst.reg; MAX_STEPS], SmallVec::new(), self.insert_point);
        for (position, (step_index, step)) in self.steps.iter().enumerate() {
            let mut instr = step.instr.clone();
            let mut set_register = |index: usize, reg: mir::Reg, sub: SubReg, extra_flags: RegFlags| {
                let flags = instr.operands[index].as_reg().map_or(extra_flags, |operand| operand.flags | extra_flags);
                instr.operands[index] = RegOperand { reg, sub, flags, tied: None }.into();
            };
            if position + 1 < self.steps.len() {
                results[*step_index] = func.create_vreg(step.class).into();
            }
            set_register(0, results[*step_index], SubReg::NONE, RegFlags::empty());
            if let Some(class) = step.flag_class {
                set_register(1, func.create_vreg(class).into(), SubReg::NONE, RegFlags::DEAD);
            }
            step.inputs.iter().for_each(|input| {
                set_register(input.operand_index, results[input.step_index], input.sub, RegFlags::empty())
            });
            let id = func.insert(insert_point, instr);
            constrain_operand_classes(func, id);
            if let Some(scc_def) = step.scc_def {
                let between =
                    func.get_instr(id).iter_preceding().take_while(|instr| instr.id != scc_def).map(|instr| instr.id);
                between.collect::<Vec<_>>().into_iter().for_each(|id| scc::set_flag(func, id, RegFlags::KILL, false));
            }
            inserted.push(id);
            insert_point = InsertPoint::After(id);
        }
        inserted
    }
}
