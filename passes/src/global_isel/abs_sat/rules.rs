//! The legalization action for each operation and type, by execution unit and subtarget.
//!
//! The tables are searched in order, and the first matching rule applies. A rule may mark a type `Legal` only if llc's
//! legalizer also keeps it, because llc's new register bank selector fails on some other types.

use mir::target::feature;
use mir::{Function, Ty};

use super::bank_assignment::ExecutionUnit;
use super::literals::may_become_literal;
use super::operation::{Operation, OperationKind};
use LegalizeAction::*;
use TypePredicate::*;

/// The maximum element width that the rules cover.
const MAX_BITS: u32 = 128;

/// Uniform values on any subtarget. The SALU operates on dwords and has no clamp bit.
const SALU_RULES: &[LegalizeRule] = &[
    make_rule(ALL, AnyVector, Scalarize),
    make_rule(ABS, Bits(1, 31), Widen(32)).with_first_phase(Phase::PostRegBankSelect),
    make_rule(ABS, Bits(32, 32), Legal),
    make_rule(ABS, Bits(33, MAX_BITS), AbsBySelect),
    make_rule(USUB, Bits(1, 31), Widen(32)),
    make_rule(SATURATING, Bits(1, 31), ClampWider),
    make_rule(UADD, Bits(32, 32), Legal).with_first_phase(Phase::Selection),
    make_rule(SIGNED, Bits(32, 32), Legal).with_first_phase(Phase::Selection),
    make_rule(UADD, Bits(32, 32), Overflow),
    make_rule(SATURATING, Bits(32, 32), MinMax),
    make_rule(SIGNED, Bits(64, 64), Overflow),
];

/// gfx900 and later: packed 16-bit instructions, and a clamp bit for signed arithmetic.
const PACKED_AND_SIGNED_CLAMP_RULES: &[LegalizeRule] = &[
    make_rule(ABS, V2S16, AbsByMax).with_single_phase(Phase::PostRegBankSelect),
    make_rule(ALL, V2S16, Legal),
    make_rule(ALL, VectorOf16, SplitToV2S16),
    make_rule(SIGNED, EvenVectorOf8, WidenByShift(16)).with_single_phase(Phase::PreRegBankSelect),
    make_rule(SIGNED, Bits(16, 16), Legal),
    make_rule(SIGNED, Bits(32, 32), Legal),
    make_rule(SIGNED, Bits(1, 31), WidenByShift(32)),
];

/// fiji and later: 16-bit instructions, and a clamp bit for unsigned arithmetic.
const S16_AND_UNSIGNED_CLAMP_RULES: &[LegalizeRule] = &[
    make_rule(ALL, AnyVector, Scalarize),
    make_rule(ABS, Bits(1, 15), Widen(16)),
    make_rule(ABS, Bits(16, 16), AbsByMax).with_single_phase(Phase::PostRegBankSelect),
    make_rule(ABS, Bits(16, 16), Legal),
    make_rule(UNSIGNED, Bits(16, 16), Legal),
];

/// fiji and later, if llc cannot drop the clamp bit of a 32-bit add or subtract.
const UNSIGNED_S32_CLAMP_RULES: &[LegalizeRule] = &[make_rule(UNSIGNED, Bits(32, 32), Legal)];

/// fiji, if a source may become a literal. Only the 16-bit instructions then keep the clamp bit.
const S16_LITERAL_RULES: &[LegalizeRule] = &[make_rule(USUB, Bits(1, 15), Widen(16))];

/// All subtargets. These are the only VALU rules for tahiti.
const BASE_RULES: &[LegalizeRule] = &[
    // llc can prove that the shifted result needs no mask before it is packed.
    make_rule(USUB, VectorOf16, WidenByShift(32)).with_single_phase(Phase::PreRegBankSelect),
    make_rule(ALL, AnyVector, Scalarize),
    make_rule(ABS, Bits(1, 31), Widen(32)),
    make_rule(ABS, Bits(32, 32), AbsByMax).with_single_phase(Phase::PostRegBankSelect),
    make_rule(ABS, Bits(32, 32), Legal),
    make_rule(ABS, Bits(33, MAX_BITS), AbsByShift),
    make_rule(USUB, Bits(1, 31), Widen(32)),
    make_rule(UADD, Bits(32, 32), Overflow),
    make_rule(SATURATING, Bits(32, 32), MinMax),
    make_rule(SIGNED, Bits(64, 64), OverflowByCompare),
    make_rule(SIGNED, MultipleOf32, Overflow),
    make_rule(UNSIGNED, Bits(33, MAX_BITS), Overflow),
    make_rule(SATURATING, Bits(1, MAX_BITS), ClampWider),
];

/// A legalization action. Each except `Legal` is implemented by a function in `expand` or `wide`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LegalizeAction {
    Legal,
    Widen(u16),
    SplitToV2S16,
    Scalarize,
    AbsByMax,
    AbsByShift,
    AbsBySelect,
    MinMax,
    Overflow,
    OverflowByCompare,
    ClampWider,
    WidenByShift(u16),
}

impl LegalizeAction {
    /// Returns the rule name that `-stats` prints.
    pub(super) fn get_name(self) -> &'static str {
        match self {
            Legal => "move-to-scalar",
            Widen(_) => "widen",
            SplitToV2S16 => "split-to-pairs",
            Scalarize => "scalarize",
            AbsByMax => "abs-by-max",
            AbsByShift => "abs-by-shift",
            AbsBySelect => "abs-by-select",
            MinMax => "min-max",
            Overflow => "overflow",
            OverflowByCompare => "overflow-by-compare",
            ClampWider => "clamp-wider",
            WidenByShift(_) => "shift-to-top",
        }
    }
}

/// The consumer of the expansion, which determines what is legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// llc's register bank selector, which lowers a VALU abs and widens a SALU abs.
    PreRegBankSelect,
    /// llc's instruction selector.
    PostRegBankSelect,
    /// `select-abs-sat`.
    Selection,
}

#[derive(Clone, Copy)]
enum TypePredicate {
    /// Scalars whose width is in this inclusive range.
    Bits(u32, u32),
    /// Scalars whose width is a multiple of 32.
    MultipleOf32,
    /// `<2 x s16>`.
    V2S16,
    /// Vectors with an even number of `s8` elements.
    EvenVectorOf8,
    VectorOf16,
    AnyVector,
}

impl TypePredicate {
    fn matches_type(self, ty: Ty) -> bool {
        match self {
            Bits(min_bits, max_bits) => !ty.is_vector() && (min_bits..=max_bits).contains(&ty.get_bit_width()),
            MultipleOf32 => !ty.is_vector() && ty.get_bit_width().is_multiple_of(32),
            V2S16 => ty == Ty::new_scalar(16).with_element_count(2),
            EvenVectorOf8 => ty.element_bits() == 8 && ty.get_element_count().is_multiple_of(2),
            VectorOf16 => ty.is_vector() && ty.element_bits() == 16,
            AnyVector => ty.is_vector(),
        }
    }
}

const ALL: &[OperationKind] = &OperationKind::ALL;
const ABS: &[OperationKind] = &[OperationKind::Abs];
const UADD: &[OperationKind] = &[OperationKind::UAdd];
const USUB: &[OperationKind] = &[OperationKind::USub];
const UNSIGNED: &[OperationKind] = &[OperationKind::UAdd, OperationKind::USub];
const SIGNED: &[OperationKind] = &[OperationKind::SAdd, OperationKind::SSub];
const SATURATING: &[OperationKind] =
    &[OperationKind::UAdd, OperationKind::USub, OperationKind::SAdd, OperationKind::SSub];

#[derive(Clone, Copy)]
struct LegalizeRule {
    kinds: &'static [OperationKind],
    type_predicate: TypePredicate,
    /// The first and last phase in which the rule applies.
    phases: [Phase; 2],
    action: LegalizeAction,
}

const fn make_rule(
    kinds: &'static [OperationKind],
    type_predicate: TypePredicate,
    action: LegalizeAction,
) -> LegalizeRule {
    LegalizeRule { kinds, type_predicate, phases: [Phase::PreRegBankSelect, Phase::Selection], action }
}

impl LegalizeRule {
    const fn with_first_phase(self, first: Phase) -> LegalizeRule {
        LegalizeRule { phases: [first, Phase::Selection], ..self }
    }

    const fn with_single_phase(self, phase: Phase) -> LegalizeRule {
        LegalizeRule { phases: [phase; 2], ..self }
    }
}

/// Returns true if llc miscompiles or rejects an unmerge of a 16-bit vector. With true16, llc-22 selects both results
/// for a scalar `<2 x s16>` as its low half.
pub(super) fn mishandles_16bit_unmerge(func: &Function) -> bool {
    func.subtarget.uses_true16() || func.get_release().drops_kinds_of_narrow_elements()
}

/// Returns the action for `operation`, or `None` if it is left to llc.
pub(super) fn get_action(
    func: &Function,
    unit: ExecutionUnit,
    phase: Phase,
    operation: &Operation,
) -> Option<LegalizeAction> {
    let subtarget = &func.subtarget;
    let has_16bit_insts =
        subtarget.has_feature(feature::HAS_16_BIT_INSTS) && subtarget.has_feature(feature::INT_CLAMP_INSTS);
    let has_packed =
        has_16bit_insts && subtarget.has_feature(feature::VOP3P) && subtarget.has_feature(feature::ADD_NO_CARRY_INSTS);
    // Splitting off the last element needs an unmerge. llc pads the vector instead.
    let is_odd_vector = VectorOf16.matches_type(operation.ty) && !operation.ty.get_element_count().is_multiple_of(2);
    // Without packed instructions, llc also lowers the merge of a 16-bit vector.
    let has_legal_elements = matches!((operation.ty.element_bits(), has_packed), (16, true) | (32 | 64, _));
    if is_odd_vector && mishandles_16bit_unmerge(func)
        || operation.ty.is_vector() && !has_legal_elements && func.get_release().drops_kinds_of_narrow_elements()
    {
        return None;
    }
    let may_lose_clamp = has_16bit_insts
        && UNSIGNED.contains(&operation.kind)
        && !subtarget.has_feature(feature::ADD_NO_CARRY_INSTS)
        && operation.sources.iter().any(|&source| may_become_literal(func, source));
    let layers = [
        (SALU_RULES, unit == ExecutionUnit::Scalar),
        (PACKED_AND_SIGNED_CLAMP_RULES, has_packed),
        (S16_AND_UNSIGNED_CLAMP_RULES, has_16bit_insts),
        (UNSIGNED_S32_CLAMP_RULES, has_16bit_insts && !may_lose_clamp),
        (S16_LITERAL_RULES, may_lose_clamp),
        (BASE_RULES, true),
    ];
    let matches = |rule: &&LegalizeRule| {
        rule.kinds.contains(&operation.kind)
            && rule.type_predicate.matches_type(operation.ty)
            && (rule.phases[0]..=rule.phases[1]).contains(&phase)
    };
    let mut rules = layers.into_iter().filter(|(_, applies)| *applies).flat_map(|(rules, _)| rules);
    rules.find(matches).map(|rule| rule.action).filter(|_| operation.ty.element_bits() <= MAX_BITS)
}
