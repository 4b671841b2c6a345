//! `si-fold-addresses`: folds the addition of a base and an offset into a global memory instruction.
//!
//! `base + offset` takes two to four vector instructions. The `SADDR` forms add them at no cost if the base is uniform
//! and the offset fits in 32 bits.

use mir::analysis::Analyses;
use mir::semantics::Op;
use mir::target::{Flag, OpName, Opcode, Relation, class, feature, op};
use mir::{Diagnostic, Function, InsertPoint, Instr, InstrBuilder, InstrId, RegOperand, legality};

use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{Site, Value};
use crate::utils::dead_code::{collect_used_vregs, erase_dead_defs};
use crate::{Context, Pass};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fold-addresses",
    "Fold a uniform base and a 32-bit offset into global loads, stores and atomics",
    |func, context| context.with_preserved_exec(func, run_pass),
);

const RULE: &str = "scalar-base";

/// The maximum number of memory accesses that may share an address.
const MAX_USERS: usize = 16;

/// `base + (index << shift)`, where the shifted index fits in 32 bits.
struct Address {
    base: RegOperand,
    index: RegOperand,
    shift: u32,
}

fn run_pass(func: &mut Function, context: &mut Context, analyses: &Analyses) -> Result<(), Diagnostic> {
    let accesses: Vec<InstrId> = func
        .iter_all_instrs()
        .filter(|&instr| func.is_ssa() && has_vector_address(instr))
        .map(|instr| instr.id)
        .collect();
    for id in accesses {
        if func.try_get_instr(id).is_none() {
            continue;
        }
        let site = Site::new(func, analyses, id, context.pass(), RULE);
        let Some(address) = match_address(&site) else { continue };
        let Some(opcode) = site.root.get_desc().get_related_opcode(Relation::GlobalSaddr) else { continue };
        let Some(mut access) =
            build_saddr_access(site.root, opcode, &address).filter(|access| access.is_legal_in_function(func))
        else {
            continue;
        };
        if !context.fire(RULE) {
            break;
        }
        if address.shift > 0 {
            let offset = func.create_vreg(class::VGPR_32);
            let sources = [i64::from(address.shift).into(), address.index.into()];
            func.insert(
                InsertPoint::Before(id),
                func.build_instr(op::V_LSHLREV_B32_e64).add_def(offset).with_sources(sources),
            );
            access = access.with_operand(OpName::Vaddr, offset);
        }
        let sources = collect_used_vregs(func, id);
        let id = func.replace(id, access);
        legality::constrain_operand_classes(func, id);
        erase_dead_defs(func, sources);
    }
    Ok(())
}

fn has_vector_address(instr: Instr) -> bool {
    instr.has_property(Flag::FlatGlobal) && !instr.get_desc().has_operand(OpName::Saddr) && !instr.is_in_bundle()
}

fn match_address(site: &Site) -> Option<Address> {
    let sum = site.read_register(site.root.get_named_operand(OpName::Vaddr)?.as_reg()?, 64);
    // If another user keeps the add, folding would extend the live ranges of its operands, and a new shift would be an
    // extra instruction.
    let is_shared = !site.has_one_use(sum);
    let (vreg, _) = sum.get_vreg_and_offset()?;
    let has_only_memory_users =
        || site.func.count_uses(vreg) <= MAX_USERS && site.func.iter_users(vreg).all(has_vector_address);
    site.require(!is_shared || has_only_memory_users(), RuleRejection::SharedAddress)?;
    match site.def_as(sum, Op::ShlAdd) {
        Some(add) => {
            let ([scaled, shift, other], is_unshifted) = (add.args, add.args[1].is(0));
            let shift = shift.constant().filter(|&shift| shift <= 4 && (is_unshifted || !is_shared))? as u32;
            let swapped = || match_base_and_offset(site, scaled, site.halves(other)?, 0).filter(|_| is_unshifted);
            match_base_and_offset(site, other, site.halves(scaled)?, shift).or_else(swapped)
        }
        None => site
            .match_64bit_add(sum)?
            .into_iter()
            .find_map(|[base, offset]| match_base_and_offset(site, site.match_register_pair(base)?, offset, 0)),
    }
}

fn match_base_and_offset(site: &Site, base: Value, [low, high]: [Value; 2], shift: u32) -> Option<Address> {
    let func = site.func;
    let base = site.iter_value_registers(base).find(|base| base.reg.as_vreg().is_some() && func.is_sgpr(base.reg))?;
    let index =
        site.iter_value_registers(low).find(|index| index.reg.as_vreg().is_some() && func.is_vgpr(index.reg))?;
    // gfx1250 sign-extends the offset.
    let required_leading_zeros = shift + u32::from(site.subtarget().has_feature(feature::GFX1250_INSTS));
    let is_in_range = site.known(high).get_constant() == Some(0)
        && (required_leading_zeros == 0 || site.known(low).get_possible_ones() >> (32 - required_leading_zeros) == 0);
    site.require(is_in_range, RuleRejection::OffsetOutOfRange)?;
    Some(Address { base, index, shift })
}

/// Returns a copy of `access` with `opcode` and `address`.
fn build_saddr_access(access: Instr, opcode: Opcode, address: &Address) -> Option<InstrBuilder> {
    let mut new_instr = InstrBuilder::from_instr(access);
    let get_operand = |info: mir::target::OperandInfo| match info.get_name()? {
        OpName::Saddr => Some(address.base.into()),
        OpName::Vaddr => Some(address.index.into()),
        name => access.get_named_operand(name),
    };
    (new_instr.opcode, new_instr.operands) =
        (opcode, access.func.get_desc(opcode).iter_operands().map(get_operand).collect::<Option<_>>()?);
    Some(new_instr)
}
