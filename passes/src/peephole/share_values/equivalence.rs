//! Classifies the instructions that may be shared, and groups those that compute the same value.

use std::hash::BuildHasher;
use std::ops::Range;

use mir::analysis::scc;
use mir::semantics::{Op, OpcodeSemantics};
use mir::target::{Flag, Opcode, RegFile, op, reg};
use mir::{Instr, InstrId, Operand, RegFlags, RegOperand, VReg};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::peephole::constant_defs::{has_only_alu_users, is_immediate_move, may_define_constant};
use crate::rewrite::Site;

/// The kind of a value, which determines where it may be computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueKind {
    /// The address of a symbol, possibly loaded from the GOT. Like the next two kinds, it is cheap enough to speculate.
    Symbol,
    /// A pointer plus a constant offset.
    Address,
    /// A constant that its users cannot encode as an immediate.
    Constant,
    /// Any other SALU result.
    Scalar,
    /// A VALU result.
    Vector,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum KeyTerm {
    Opcode(Opcode),
    File(RegFile),
    Operand(Operand),
    /// A virtual register and a bit offset in it.
    Bits(VReg, u32),
}

/// Groups instructions that compute the same value in the lanes that all of them write.
///
/// The keys are stored contiguously in `terms`, because a hash table with a complete key in each entry is slow.
#[derive(Default)]
pub(super) struct EquivalenceClasses {
    terms: Vec<KeyTerm>,
    by_hash: FxHashMap<u64, (Range<usize>, SmallVec<InstrId, 2>)>,
}

/// The maximum number of users of a lane mask that are examined.
const MAX_USERS: usize = 16;

fn get_operand_def<'f>(instr: Instr<'f>, source: RegOperand) -> Option<Instr<'f>> {
    instr.func.get_vreg_def(source.reg.as_vreg()?)
}

/// Returns the instructions that only `instr` uses and that move with it: the address of a GOT load, or the two halves
/// of a 64-bit scalar add.
pub(super) fn collect_auxiliary_instrs(instr: Instr<'_>) -> SmallVec<Instr<'_>, 2> {
    let match_single_use_def = |source: RegOperand, opcode| {
        let has_one_use = source.as_full_vreg().is_some_and(|vreg| instr.func.count_uses(vreg) == 1);
        get_operand_def(instr, source)
            .filter(|def| has_one_use && def.opcode() == opcode && def.get_block() == instr.get_block())
    };
    if instr.has_property(Flag::Smem) {
        return instr
            .iter_uses()
            .filter_map(|base| {
                match_single_use_def(base, op::SI_PC_ADD_REL_OFFSET).filter(|&def| scc::is_dead_after(def))
            })
            .collect();
    }
    let halves = || {
        (instr.opcode() == op::REG_SEQUENCE && instr.operands().len() == 5).then_some(())?;
        let (low, high) = (
            match_single_use_def(instr.get_reg(1)?, op::S_ADD_U32)?,
            match_single_use_def(instr.get_reg(3)?, op::S_ADDC_U32)?,
        );
        let is_chained =
            scc::collect_users(low).is_some_and(|users| users[..] == [high.id]) && scc::is_dead_after(high);
        is_chained.then_some([low, high])
    };
    halves().into_iter().flatten().collect()
}

/// Returns true if `instr` is the only user of a computed value, in which case it has no duplicate.
fn has_single_use_operand(instr: Instr) -> bool {
    let is_unique = |source: RegOperand| {
        let is_computed = |def: Instr| def.opcode() != op::COPY && !is_immediate_move(def);
        source.reg.as_vreg().is_some_and(|vreg| instr.func.count_uses(vreg) == 1)
            && get_operand_def(instr, source).is_some_and(is_computed)
    };
    instr.iter_uses().any(is_unique)
}

impl ValueKind {
    /// Returns the kind of the value of `instr`, if it may be shared.
    pub(super) fn classify_instr(instr: Instr) -> Option<ValueKind> {
        let func = instr.func;
        let is_auxiliary = |result| {
            func.get_single_use(result)
                .is_some_and(|use_ref| !collect_auxiliary_instrs(func.get_instr(use_ref.instr)).is_empty())
        };
        let kind = match instr.opcode() {
            // A constant that is only copied, for example to a PHI or an argument, needs a move there anyway.
            _ if may_define_constant(instr) => {
                has_only_alu_users(func, instr.get_dst_vreg()?).then_some(ValueKind::Constant)?
            }
            op::SI_PC_ADD_REL_OFFSET if !is_auxiliary(instr.get_dst_vreg()?) => ValueKind::Symbol,
            op::REG_SEQUENCE | op::S_ADD_U64 | op::S_ADD_U64_PSEUDO if is_offset_pointer(instr) => ValueKind::Address,
            _ if instr.has_property(Flag::Smem) && instr.is_invariant_load() => {
                get_operand_def(instr, instr.iter_uses().next()?)
                    .filter(|base| base.opcode() == op::SI_PC_ADD_REL_OFFSET)?;
                ValueKind::Symbol
            }
            opcode if OpcodeSemantics::from_opcode(opcode)?.op == Op::Mov || has_single_use_operand(instr) => {
                return None;
            }
            _ if instr.has_property(Flag::Valu) => ValueKind::Vector,
            _ => ValueKind::Scalar,
        };
        let result =
            instr.get_dst_vreg().filter(|&vreg| func.count_uses(vreg) > 0 && func.get_vreg_flags(vreg).is_none())?;
        let is_unused = |flag: RegOperand| match flag.reg.as_vreg() {
            Some(vreg) => func.count_uses(vreg) == 0,
            None => flag.reg == reg::SCC.into() && scc::is_dead_after(instr),
        };
        let is_movable =
            instr.is_safe_to_move() && !instr.has_property(Flag::Dpp) && instr.iter_defs().skip(1).all(is_unused);
        let is_mask = kind == ValueKind::Vector && func.is_sgpr(result);
        (is_movable && instr.annotations().unparsed.is_none() && (!is_mask || has_only_select_users(instr, result)))
            .then_some(kind)
    }
}

fn is_offset_pointer(instr: Instr) -> bool {
    let has_constant = |add: Instr| add.get_explicit_operands().iter().any(|operand| operand.as_imm().is_some());
    match instr.opcode() {
        op::REG_SEQUENCE => {
            matches!(collect_auxiliary_instrs(instr)[..], [low, high] if has_constant(low) && has_constant(high))
        }
        _ => has_constant(instr),
    }
}

/// Returns true if `mask` is used only in active lanes, so its other bits may change.
fn has_only_select_users(compare: Instr, mask: VReg) -> bool {
    let is_select = |use_ref: mir::OperandRef| {
        let user = compare.func.get_instr(use_ref.instr);
        let is_mask = user.opcode() == op::V_CNDMASK_B32_e64
            && user.get_named_operand_ref(mir::target::OpName::Src2) == Some(use_ref);
        is_mask && user.get_block() == compare.get_block()
    };
    compare.func.count_uses(mask) <= MAX_USERS && compare.func.iter_uses(mask).all(is_select)
}

impl EquivalenceClasses {
    /// Returns the class of the root, which defines a constant.
    pub(super) fn get_constant_class(&mut self, site: &Site) -> Option<&mut SmallVec<InstrId, 2>> {
        let (func, result, start) = (site.func, site.root.get_dst_vreg()?, self.terms.len());
        let value = Operand::Int { bits: func.get_bit_width(result)? as _, value: site.get_constant_result()? as i64 };
        self.terms.extend([KeyTerm::File(func.get_reg_file(result)?), KeyTerm::Operand(value)]);
        self.find_or_insert_class(start)
    }

    /// Returns the class of the root, which does not define a constant.
    pub(super) fn get_instr_class(&mut self, site: &Site) -> Option<&mut SmallVec<InstrId, 2>> {
        let instr = site.root;
        let (start, auxiliary_instrs) = (self.terms.len(), collect_auxiliary_instrs(instr));
        for member in auxiliary_instrs.iter().copied().chain([instr]) {
            self.terms.push(KeyTerm::Opcode(member.opcode()));
            for &operand in member.operands() {
                let term = match operand.as_reg() {
                    Some(register)
                        if register.is_def()
                            || auxiliary_instrs.iter().any(|auxiliary| auxiliary.modifies_register(register.reg)) =>
                    {
                        continue;
                    }
                    Some(register)
                        if register.has_flags(RegFlags::IMPLICIT)
                            && matches!(register.reg.as_phys_reg(), Some(reg::EXEC | reg::MODE)) =>
                    {
                        continue;
                    }
                    Some(source) => find_origin(site, source)?,
                    None => KeyTerm::Operand(operand),
                };
                self.terms.push(term);
            }
        }
        self.find_or_insert_class(start)
    }

    /// Returns the class whose key is `terms[start..]`, or `None` on a hash collision.
    fn find_or_insert_class(&mut self, start: usize) -> Option<&mut SmallVec<InstrId, 2>> {
        let key = &self.terms[start..];
        let entry = self.by_hash.entry(FxBuildHasher.hash_one(key));
        let (key_range, members) = entry.or_insert_with(|| (start..self.terms.len(), SmallVec::new()));
        (key_range.start == start || self.terms[key_range.clone()] == *key).then_some(members)
    }
}

/// Returns the constant or the register that contains the value of `source` in each lane that is active at the root.
fn find_origin(site: &Site, source: RegOperand) -> Option<KeyTerm> {
    let value = site.read_register(source, site.func.get_bit_width(source)?);
    match value.get_vreg_and_offset() {
        Some((vreg, offset)) => Some(KeyTerm::Bits(vreg, offset)),
        None => Some(KeyTerm::Operand(Operand::Int { bits: value.bits() as _, value: value.constant()? as i64 })),
    }
}
