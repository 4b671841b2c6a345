//! Checks the editor and the analyses against naive recomputation on seeded random functions.

use fastrand::Rng;
use itertools::Itertools;
use mir::analysis::{DominatorTree, LiveRange, PhysicalLiveness};
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{Os, PhysReg, Release, Subtarget, class, op, reg};
use mir::{BlockId, Function, InsertPoint, OperandRef, VReg};
use pretty_assertions::assert_eq;

fn create_empty_function() -> Function {
    Function::new("f", Subtarget::new(Release::default(), Os::Unknown, "gfx900", "").unwrap())
}

/// Returns the blocks that are reachable from `start` without passing through `excluded`.
fn find_reachable_blocks(func: &Function, start: impl IntoIterator<Item = BlockId>, excluded: BlockId) -> Vec<BlockId> {
    let (mut visited, mut worklist) = (Vec::new(), start.into_iter().collect_vec());
    while let Some(block) = worklist.pop() {
        if block != excluded && !visited.contains(&block) {
            visited.push(block);
            worklist.extend(func.get_block(block).iter_successors());
        }
    }
    visited
}

/// Generates a CFG, possibly irreducible, in which every block is reachable.
fn generate_random_cfg(rng: &mut Rng) -> (Function, Vec<BlockId>) {
    let mut func = create_empty_function();
    let blocks = (0..rng.usize(2..12)).map(|_| func.push_block()).collect_vec();
    let mut edges = (1..blocks.len()).map(|to| (rng.usize(..to), to)).collect_vec();
    edges.extend((0..rng.usize(..8)).map(|_| (rng.usize(..blocks.len()), rng.usize(1..blocks.len()))));
    edges.into_iter().unique().for_each(|(from, to)| func.add_successor(blocks[from], blocks[to]));
    (func, blocks)
}

#[test]
fn matches_dominance_against_reachability() {
    for seed in 0..300 {
        let (func, blocks) = generate_random_cfg(&mut Rng::with_seed(seed));
        let dominators = DominatorTree::compute(&func);
        for (&first, &second) in blocks.iter().cartesian_product(&blocks) {
            let is_bypassed = find_reachable_blocks(&func, [blocks[0]], first).contains(&second);
            assert_eq!(dominators.dominates_block(first, second), !is_bypassed, "seed {seed}");
        }
    }
}

#[test]
fn matches_liveness_against_reachability() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (mut func, blocks) = generate_random_cfg(&mut rng);
        let (dominators, def_block) = (DominatorTree::compute(&func), *rng.choice(&blocks).unwrap());
        let dominated =
            blocks.iter().copied().filter(|&block| dominators.dominates_block(def_block, block)).collect_vec();
        let (use_block, vreg) = (*rng.choice(&dominated).unwrap(), func.create_vreg(class::SREG_32));
        func.insert(InsertPoint::End(def_block), func.build_instr(op::S_NOT_B32).add_def(vreg).add_operand(0));
        func.insert(
            InsertPoint::End(use_block),
            func.build_instr(op::S_NOP).add_operand(0).add_implicit(vreg).add_implicit(reg::SCC),
        );
        let (mut range, phys_liveness) = (LiveRange::new(&func), PhysicalLiveness::compute(&func));
        range.compute_liveness(vreg);
        for &block in &blocks {
            let is_live = find_reachable_blocks(&func, [block], def_block).contains(&use_block);
            assert_eq!(range.live_in().contains(&block), is_live, "seed {seed}");
            assert_eq!(phys_liveness.get_live_in(block).overlaps_reg(reg::SCC), is_live, "seed {seed}");
        }
    }
}

#[test]
fn preserves_liveness_of_unwritten_subregister() {
    let text = "name: f\nbody: |\n  bb.0:\n    $vcc_lo = S_MOV_B32 0\n  bb.1:\n    S_ENDPGM 0, implicit $vcc\n";
    let func = &parse_functions(text, &TargetOptions::new("gfx900", "")).unwrap()[0];
    let liveness = PhysicalLiveness::compute(func);
    let is_live =
        |name| liveness.get_live_in(func.get_entry_block().unwrap()).overlaps_reg(PhysReg::from_name(name).unwrap());
    assert_eq!((is_live("vcc_lo"), is_live("vcc_hi")), (false, true));
}

fn apply_random_edit(func: &mut Function, vregs: &[VReg], rng: &mut Rng) {
    let [first, second, third] = [(); 3].map(|()| *rng.choice(vregs).unwrap());
    let new = func.build_instr(op::S_MUL_I32).add_def(first).add_operand(second).add_operand(third);
    let ids = func.collect_instr_ids();
    let Some((&id, &other)) = rng.choice(&ids).zip(rng.choice(&ids)) else {
        func.insert(InsertPoint::End(func.get_entry_block().unwrap()), new);
        return;
    };
    match rng.u8(..10) {
        0 => func.erase(id),
        1 => _ = func.replace(id, new),
        2 if id != other => func.move_to(id, InsertPoint::Before(other)),
        3 => func.set_operand(OperandRef { instr: id, index: 1 }, 7),
        4 => func.set_operand(OperandRef { instr: id, index: 2 }, first),
        5 if first != second => func.replace_uses(first, second),
        6 if first != second => func.replace_reg_with(first, second),
        _ => _ = func.insert(InsertPoint::Before(id), new),
    }
}

#[test]
fn preserves_use_lists_and_order_across_edits() {
    for seed in 0..20 {
        let (mut rng, mut func) = (Rng::with_seed(seed), create_empty_function());
        func.push_block();
        let vregs = (0..6).map(|_| func.create_vreg(class::SREG_32)).collect_vec();
        for _ in 0..200 {
            apply_random_edit(&mut func, &vregs, &mut rng);
            for (&vreg, is_def) in vregs.iter().cartesian_product([false, true]) {
                let operands = func
                    .iter_all_instrs()
                    .flat_map(|instr| instr.iter_regs().map(move |(index, used)| (instr.id, index, used)));
                let expected = operands.filter(|entry| entry.2.reg == vreg.into() && entry.2.is_def() == is_def);
                let actual =
                    if is_def { func.iter_defs(vreg).collect_vec() } else { func.iter_uses(vreg).collect_vec() };
                assert_eq!(if is_def { func.count_defs(vreg) } else { func.count_uses(vreg) }, actual.len());
                assert_eq!(
                    actual.iter().map(|operand_ref| (operand_ref.instr, operand_ref.index)).sorted().collect_vec(),
                    expected.map(|entry| (entry.0, entry.1)).sorted().collect_vec()
                );
            }
            assert!(func.iter_all_instrs().tuple_windows().all(|(earlier, later)| earlier.is_before(later)));
        }
    }
}

#[test]
fn erases_exactly_the_unreachable_blocks() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (mut func, blocks) = generate_random_cfg(&mut rng);
        let value = func.create_vreg(class::VGPR_32);
        for &block in &blocks {
            let result = func.create_vreg(class::VGPR_32);
            let phi = func.build_instr(op::PHI).add_def(result);
            let predecessors = func.get_block(block).predecessors().iter();
            func.insert(
                InsertPoint::Start(block),
                predecessors.fold(phi, |phi, &from| phi.add_operand(value).add_operand(from)),
            );
        }
        for &block in blocks.iter().filter(|_| rng.bool()) {
            if let Some(successor) = func.get_block(block).get_edges().first().map(|edge| edge.block) {
                func.remove_successor(block, successor);
            }
        }
        let unused_block = func.push_block();
        let reachable = find_reachable_blocks(&func, [blocks[0]], unused_block);
        let expected = func.iter_blocks().filter(|block| reachable.contains(block)).collect_vec();

        assert_eq!(func.erase_unreachable_blocks(), blocks.len() + 1 - expected.len());
        assert_eq!(func.iter_blocks().collect_vec(), expected);
        assert_eq!(func.count_instrs(), expected.len());
        for (number, &block) in expected.iter().enumerate() {
            let phi = func.iter_phis(block).exactly_one().ok().unwrap();
            assert_eq!((func.get_block(block).number(), phi.get_block()), (number, block));
            assert_eq!(
                phi.iter_incoming().map(|incoming| incoming.2).collect_vec(),
                func.get_block(block).predecessors()
            );
        }
        let new_block = func.push_block();
        let new_instr = func.insert(InsertPoint::End(new_block), func.build_instr(op::S_NOP));
        assert_eq!(
            (func.get_block(new_block).number(), func.get_instr(new_instr).get_block()),
            (expected.len(), new_block)
        );
    }
}

#[test]
fn keeps_unreachable_block_whose_address_is_taken() {
    let text = "---\nname: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n  bb.1:\n    S_ENDPGM 1\n  \
                bb.2 (machine-block-address-taken):\n    S_ENDPGM 2\n...\n";
    let mut func = parse_functions(text, &TargetOptions::new("gfx900", "")).unwrap().remove(0);
    assert_eq!(func.erase_unreachable_blocks(), 1);
    assert!(func.format_body().contains("bb.1 (machine-block-address-taken):\n    S_ENDPGM 2"));
}
