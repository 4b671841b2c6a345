//! Checks the effect of each editor method on `Function::revision` and `Function::cfg_revision`.

use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{class, op, reg};
use mir::{
    Annotations, Bank, BlockId, Constraint, Function, InsertPoint, InstrFlags, InstrId, LiveIn, OperandRef, Properties,
    RegFlags, Successor, Ty, VReg,
};
use pretty_assertions::assert_eq;

const FUNCTION: &str = "name: f
body: |
  bb.0:
    successors: %bb.2
    liveins: $sgpr0
    %0:sreg_32 = COPY $sgpr0
    %1:sreg_32 = S_MUL_I32 killed %0, 3, debug-instr-number 1
    BUNDLE implicit-def %2 {
      %2:sreg_32 = S_MOV_B32 1
      S_NOP 0, implicit %2
    }
    S_BRANCH %bb.2
  bb.1:
  bb.2:
    S_ENDPGM 0
";

/// The IDs of the entities in `FUNCTION` that the edits refer to.
struct Ids {
    blocks: Vec<BlockId>,
    copy: InstrId,
    multiply: InstrId,
    /// The use `killed %0`.
    src0: OperandRef,
    vregs: Vec<VReg>,
}

/// The source text of an edit, and the edit.
type Edit = (&'static str, fn(&mut Function, &Ids));

macro_rules! edits {
    (|$func:ident, $ids:ident| $($edit:expr;)*) => {
        &[$((stringify!($edit), |$func, #[allow(unused_variables)] $ids| _ = $edit)),*]
    };
}

/// Asserts for each of `edits`, applied to a fresh function, whether it advances `revision` and `cfg_revision`.
fn assert_revisions_advance(expected: (bool, bool), edits: &[Edit]) {
    let original = parse_functions(FUNCTION, &TargetOptions::new("gfx900", "")).unwrap().remove(0);
    let instrs = original.collect_instr_ids();
    let ids = Ids {
        blocks: original.iter_blocks().collect(),
        copy: instrs[0],
        multiply: instrs[1],
        src0: OperandRef { instr: instrs[1], index: 1 },
        vregs: original.iter_vregs().collect(),
    };
    for (text, apply_edit) in edits {
        let mut func = original.clone();
        apply_edit(&mut func, &ids);
        let actual = (func.revision() > original.revision(), func.cfg_revision() > original.cfg_revision());
        assert_eq!(actual, expected, "{text}");
    }
}

#[test]
fn advances_only_revision_on_non_cfg_edits() {
    let edits: &[Edit] = edits! { |func, ids|
        func.set_properties(Properties::SELECTED);
        func.set_property(Properties::NO_PHIS, false);
        func.set_property(Properties::LEGALIZED, true);
        func.info_mut().reserved.push(reg::SGPR0);

        func.insert(InsertPoint::After(ids.copy), func.build_instr(op::S_NOP));
        func.replace(ids.copy, func.build_instr(op::IMPLICIT_DEF).add_def(ids.vregs[0]));
        func.erase(ids.multiply);
        func.move_to(ids.multiply, InsertPoint::End(ids.blocks[1]));
        func.set_opcode(ids.multiply, op::S_MUL_HI_U32);
        func.set_flags(ids.multiply, InstrFlags::NO_SIGNED_WRAP);
        func.set_annotations(ids.multiply, Annotations::default(), &[]);
        func.set_mem_operands(ids.multiply, &[]);
        func.drop_debug_number(ids.multiply);

        func.set_operand(ids.src0, 5);
        func.update_reg(ids.src0, |operand| operand.as_use());
        func.set_reg(ids.src0, reg::SGPR0);
        func.set_reg_flags(ids.src0, RegFlags::UNDEF, true);
        func.insert_operand(ids.src0, 5);
        func.push_operand(ids.multiply, 5);
        func.remove_operand(ids.src0);
        func.replace_reg_with(ids.vregs[0], ids.vregs[2]);
        func.replace_uses(ids.vregs[0], reg::SGPR0);
        func.mark_internal_uses();
        func.drop_debug_uses(ids.vregs[1]);
        func.clear_kill_flags(ids.vregs[0]);

        func.create_vreg(class::VGPR_32);
        func.create_generic_vreg(Constraint::None, Some(Ty::new_scalar(32)));
        func.set_constraint(ids.vregs[0], Constraint::Bank(Bank::Sgpr));
        func.set_reg_class(ids.vregs[0], class::SGPR_32);
        func.constrain_reg_class(ids.vregs[0], class::SGPR_32);
        func.set_type(ids.vregs[0], Some(Ty::new_scalar(32)));
        func.set_allocation_hint(ids.vregs[0], Some(reg::SGPR0.into()));

        func.set_live_ins(ids.blocks[2], vec![LiveIn::from_reg(reg::VCC)]);
        func.set_live_in(ids.blocks[0], reg::VCC, true);
        func.set_live_in(ids.blocks[0], reg::SGPR0, false);
    };
    assert_revisions_advance((true, false), edits);
}

#[test]
fn advances_both_revisions_on_cfg_edits() {
    let edits: &[Edit] = edits! { |func, ids|
        func.push_block();
        func.insert_block_after(ids.blocks[0]);
        func.add_successor(ids.blocks[0], ids.blocks[1]);
        func.set_successors(ids.blocks[0], &[]);
        func.set_successors(ids.blocks[0], &[Successor { block: ids.blocks[2], probability: Some(1) }]);
        func.split_block(InsertPoint::After(ids.copy), ids.blocks[1]);
    };
    assert_revisions_advance((true, true), edits);
}

#[test]
fn preserves_cfg_revision_on_identical_successors() {
    let mut func = parse_functions(FUNCTION, &TargetOptions::new("gfx900", "")).unwrap().remove(0);
    let block = func.push_block();
    let edges = [Successor { block, probability: None }];
    func.set_successors(block, &edges);
    let cfg_revision = func.cfg_revision();
    func.set_successors(block, &edges);
    assert_eq!(func.cfg_revision(), cfg_revision);
}

/// A pipeline iterates until the revision is stable, so storing the current value must not count as a change.
#[test]
fn preserves_revisions_on_no_op_edits() {
    let edits: &[Edit] = edits! { |func, ids|
        func.set_properties(func.properties);
        func.set_property(Properties::LEGALIZED, false);
        func.move_to(ids.copy, InsertPoint::Before(ids.copy));
        func.set_opcode(ids.copy, op::COPY);
        func.set_flags(ids.copy, InstrFlags::empty());
        func.drop_debug_number(ids.copy);
        func.set_reg(ids.src0, ids.vregs[0]);
        func.set_reg_flags(ids.src0, RegFlags::KILL, true);
        func.clear_kill_flags(ids.vregs[1]);
        func.set_reg_class(ids.vregs[0], class::SREG_32);
        func.constrain_reg_class(ids.vregs[0], class::VGPR_32);
        func.set_type(ids.vregs[0], None);
        func.set_allocation_hint(ids.vregs[0], None);
        func.set_live_in(ids.blocks[0], reg::SGPR0, true);
        func.intern_string("unused");
        func.reserve_capacity(100, 100);
    };
    assert_revisions_advance((false, false), edits);
}
