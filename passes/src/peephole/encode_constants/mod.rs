//! `si-encode-constants`: removes the moves of constants that their users can encode as immediates.
//!
//! A move is removed only if every user has an encoding for its constant, so the instruction count never grows.

mod encodings;
mod vector_moves;

use std::cell::OnceCell;

use itertools::Itertools;
use mir::analysis::{Analyses, PhysicalLiveness};
use mir::cost::Cost;
use mir::target::{Flag, PhysReg, RegFile, class, op, reg};
use mir::{Diagnostic, Function, InsertPoint, Instr, InstrBuilder, InstrId, RegOperand, VReg, legality};
use rustc_hash::FxHashSet;

use crate::peephole::constant_defs::{has_only_alu_users, may_define_constant};
use crate::rewrite::Site;
use crate::utils::dead_code::erase_with_dead_defs;
use crate::{Context, Pass};
use encodings::{Constant, ConstantUser, Encoding};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-encode-constants",
    "Move constants out of registers, into encodings that take them as literals",
    |func, context| context.with_preserved_exec(func, run_pass),
);

/// The maximum number of users. Each grows by a literal, so with more users a register is smaller.
const MAX_USERS: usize = 8;

/// The maximum distance from a compare to the last use of its mask, if the mask is to stay in VCC.
const VCC_SCAN_LIMIT: usize = 12;

type Encodings = Vec<(InstrId, Encoding)>;

fn run_pass(func: &mut Function, context: &mut Context, analyses: &Analyses) -> Result<(), Diagnostic> {
    let vcc = VccLiveness::default();
    let moves: Vec<InstrId> = func
        .iter_all_instrs()
        .filter(|&instr| func.is_ssa() && may_define_constant(instr))
        .map(|instr| instr.id)
        .collect();
    // Visit a `REG_SEQUENCE` before its inputs, which then have one user fewer.
    for id in moves.into_iter().rev() {
        let Some(def) = func.try_get_instr(id) else { continue };
        let Some(vreg) = def.get_dst_vreg().filter(|&vreg| (1..=MAX_USERS).contains(&func.count_uses(vreg))) else {
            continue;
        };
        let site = Site::new(func, analyses, id, context.pass(), "literal");
        if func.iter_users(vreg).all(vector_moves::is_move_to_vgpr) {
            let Some(dwords) = vector_moves::match_constant_dwords(&site) else { continue };
            if !context.fire("vector-move") {
                break;
            }
            func.iter_uses(vreg)
                .collect_vec()
                .into_iter()
                .for_each(|use_ref| vector_moves::materialize_in_vgpr(func, use_ref, &dwords));
            erase_with_dead_defs(func, id);
            continue;
        }
        if !has_only_alu_users(func, vreg) {
            continue;
        }
        let Some(constant) = site.get_constant_result().map(|bits| Constant { vreg, bits }) else { continue };
        if let Some(encodings) = encode_with_immediate(def, constant, &vcc) {
            if !context.fire("literal") {
                break;
            }
            apply_encodings(func, encodings);
        } else if let Some(reversed) = find_reversed_literal(def, constant) {
            if !context.fire("reversed-literal") {
                break;
            }
            let pair = func.create_vreg(class::SREG_64);
            func.insert(InsertPoint::Before(id), func.build_instr(op::S_BREV_B64).add_def(pair).add_operand(reversed));
            let encodings = encode_with_register(func, constant, pair.into());
            apply_encodings(func, encodings.expect("the users were legal with the placeholder register"));
        } else {
            continue;
        }
        erase_with_dead_defs(func, id);
    }
    Ok(())
}

fn encode_users<'f>(
    func: &'f Function,
    constant: Constant,
    encode: impl Fn(Instr<'f>) -> Option<Encoding>,
) -> Option<Encodings> {
    let users = func.iter_uses(constant.vreg).map(|use_ref| use_ref.instr).sorted().dedup();
    users.map(|id| Some((id, encode(func.get_instr(id))?))).collect()
}

/// Returns an encoding of each user with `constant` as an immediate.
fn encode_with_immediate(def: Instr, constant: Constant, vcc: &VccLiveness) -> Option<Encodings> {
    let encodings = encode_users(def.func, constant, |user| {
        ConstantUser::with_immediate(user, constant)?
            .find_legal_encoding(|| can_keep_mask_in_vcc(user) && !vcc.is_live_after(user))
    })?;
    // The scheduler may interleave compares, and each may then need a copy from VCC. Removing the move offsets only
    // one.
    (encodings.iter().filter(|(_, encoding)| encoding.vcc_copy_dst.is_some()).count() <= 1).then_some(encodings)
}

/// Returns an encoding of each user with `register` instead of the register of `constant`.
fn encode_with_register(func: &Function, constant: Constant, register: RegOperand) -> Option<Encodings> {
    encode_users(func, constant, |user| {
        ConstantUser::with_register(user, constant.vreg, register)?.find_legal_encoding(|| false)
    })
}

/// Returns the literal from which one `S_BREV_B64` computes `constant`, if it otherwise takes two moves. This applies
/// to a 64-bit constant whose low half is zero, such as most round doubles.
fn find_reversed_literal(def: Instr, constant: Constant) -> Option<i64> {
    let func = def.func;
    let literal =
        i32::try_from(constant.bits.reverse_bits()).ok().filter(|_| func.get_bit_width(constant.vreg) == Some(64))?;
    let needs_two_moves = def.opcode() == op::REG_SEQUENCE || Cost::compute(def).instructions == 2;
    let placeholder_reg = PhysReg::from_file_index(RegFile::Scalar, 0, 2)?;
    let is_in_use = func.iter_users(constant.vreg).any(|user| user.reads_register(placeholder_reg));
    (needs_two_moves && literal != 0 && !is_in_use).then_some(())?;
    encode_with_register(func, constant, placeholder_reg.into()).map(|_| literal.into())
}

fn apply_encodings(func: &mut Function, encodings: Encodings) {
    for (id, Encoding { instr, vcc_copy_dst }) in encodings {
        // Preserve the instruction ID, because the EXEC analyses refer to it if it writes EXEC.
        legality::CandidateInstr::new(func, &instr).apply_to_instr(func, id);
        legality::constrain_operand_classes(func, id);
        if let Some(mask) = vcc_copy_dst {
            func.insert(InsertPoint::After(id), InstrBuilder::build_copy(mask, func.subtarget.get_vcc()));
        }
    }
}

/// Returns true if all uses of the mask of `compare` precede the next def of VCC or call, so the copy from VCC can be
/// coalesced.
fn can_keep_mask_in_vcc(compare: Instr) -> bool {
    let Some(mask) = compare.get_dst_vreg() else { return false };
    let mut remaining_use_count = compare.func.count_uses(mask);
    for later in compare.iter_following().filter(|instr| !instr.opcode().is_debug()).take(VCC_SCAN_LIMIT) {
        remaining_use_count =
            remaining_use_count.saturating_sub(later.iter_uses().filter(|used| used.reg == mask.into()).count());
        if remaining_use_count == 0 || later.modifies_register(reg::VCC) || later.has_property(Flag::Call) {
            break;
        }
    }
    remaining_use_count == 0
}

/// The masks of the compares after which VCC is live. Computed on first use; it stays valid because each new live range
/// of VCC spans one instruction.
#[derive(Default)]
struct VccLiveness(OnceCell<FxHashSet<VReg>>);

impl VccLiveness {
    fn is_live_after(&self, compare: Instr) -> bool {
        let masks = self.0.get_or_init(|| {
            let func = compare.func;
            // llc lowers a kill through VCC without updating the live range of VCC, which is valid only if it is
            // unused.
            let has_kill = func.iter_all_instrs().any(|instr| {
                matches!(instr.opcode(), op::SI_KILL_F32_COND_IMM_PSEUDO | op::SI_KILL_F32_COND_IMM_TERMINATOR)
            });
            let ids = match has_kill {
                true => func.collect_instr_ids().into_iter().collect(),
                false => PhysicalLiveness::compute(func).collect_instrs_with_live_reg(func, reg::VCC),
            };
            ids.into_iter().filter_map(|id| func.get_instr(id).get_dst_vreg()).collect()
        });
        compare.get_dst_vreg().is_none_or(|mask| masks.contains(&mask))
    }
}
