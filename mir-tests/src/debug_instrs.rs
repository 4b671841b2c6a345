//! Inserts and strips debug instructions, which must not affect the code that a pass produces.

use mir::target::{Flag, PhysReg, op};
use mir::{Function, InsertPoint, InstrId, RegOperand};

/// Inserts a `DBG_VALUE` for every def in `func`, at the first legal point after it.
pub fn insert_debug_values(mut func: Function) -> Function {
    for id in func.collect_instr_ids() {
        let instr = func.get_instr(id);
        if instr.has_property(Flag::Terminator) || instr.is_in_bundle() {
            continue;
        }
        let insert_point =
            if instr.opcode().is_phi() { func.get_point_after_phis(instr.get_block()) } else { InsertPoint::After(id) };
        for reg in instr.iter_defs().map(|def| def.reg).collect::<Vec<_>>() {
            func.insert(
                insert_point,
                func.build_instr(op::DBG_VALUE).add_operand(RegOperand::new(reg)).add_operand(PhysReg::NONE),
            );
        }
    }
    func
}

/// Erases every debug instruction.
pub fn strip_debug_instrs(mut func: Function) -> Function {
    for id in func.collect_instr_ids() {
        if func.get_instr(id).opcode().is_debug() {
            func.erase(id);
        }
    }
    func
}

/// Makes each virtual VGPR that a `DBG_VALUE` in `after` still references observable to the interpreter, in both
/// functions. `after` must be a transformed clone of `before`, so that their instruction IDs correspond.
pub fn observe_debug_values(before: &mut Function, after: &mut Function) {
    // A store may move across a `DBG_VALUE`, so it must not be ordered against the replacement.
    let has_same_stores = collect_stores(before) == collect_stores(after);
    for func in [&mut *before, &mut *after].into_iter().filter(|_| !has_same_stores) {
        collect_stores(func).into_iter().for_each(|id| func.erase(id));
    }
    for id in before.collect_instr_ids() {
        let get_value = |func: &Function| {
            let value = func.try_get_instr(id).filter(|instr| instr.opcode() == op::DBG_VALUE)?.get_reg(0)?;
            Some(value).filter(|value| value.reg.as_vreg().is_some() && func.is_vgpr(value.reg))
        };
        if let Some((old, new)) = get_value(before).zip(get_value(after)) {
            before.replace(id, before.build_instr(op::S_SETPRIO).add_implicit(old));
            after.replace(id, after.build_instr(op::S_SETPRIO).add_implicit(new));
        }
    }
}

fn collect_stores(func: &Function) -> Vec<InstrId> {
    func.iter_all_instrs().filter(|instr| instr.may_store() && !instr.may_load()).map(|instr| instr.id).collect()
}
