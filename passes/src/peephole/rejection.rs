//! The reasons for which a built-in rule rejects a pattern that it has matched.

use crate::utils::rejection::define_rejections;

define_rejections! {
    /// Why a rule declined. `-debug-only` prints it.
    pub(crate) enum RuleRejection {
        OpcodesDiffer => "the select's values are computed by different opcodes",
        FlagsDiffer => "the select's values are computed with different flags",
        TooManyResults => "the truth table does not reduce to one select",
        PreventsDualIssue => "fusing the shift and the add would prevent VOPD dual issue",
        InvertedBounds => "the lower bound exceeds the upper bound",
        ChangesDemandedBits => "the instruction may change a demanded bit",
        ShiftSumMismatch => "the shift amounts do not add up to 32",
        FieldOutOfRange => "the bit field is not a proper part of the dword",
        TooManyByteSources => "the bytes come from more than two dwords",
        MayFlushDenormal => "the canonicalization may flush a denormal",
        ObservableSignalingNan => "a user may distinguish a signaling NaN from a quiet NaN",
        SharedAddress => "the address has other uses",
        OffsetOutOfRange => "the offset may not fit in 32 bits",
        BothHalvesUsed => "the compare depends on both halves",
        InexactFold => "a value of the select cannot be constant-folded exactly",
        ConditionsDiffer => "the selects have different conditions",
        PartialDef => "the instruction preserves part of its destination",
        DivergentCondition => "the condition may be divergent",
        DivergentSelectValue => "a value of the select is not uniform",
        SpilledSgprTuple => "a wide SGPR tuple is spilled around calls, and the rewrite may add reloads or scratch memory",
    }
}
