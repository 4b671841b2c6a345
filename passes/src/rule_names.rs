//! The rule names of the built-in passes that call [`Context::fire`](crate::Context::fire) or
//! [`Context::count_rewrite`](crate::Context::count_rewrite) directly. A debug build asserts that each list is
//! complete.

pub(crate) const LEGALIZE_ABS_SAT: &[&str] = &[
    "move-to-scalar",
    "widen",
    "split-to-pairs",
    "scalarize",
    "abs-by-max",
    "abs-by-shift",
    "abs-by-select",
    "min-max",
    "overflow",
    "overflow-by-compare",
    "clamp-wider",
    "shift-to-top",
];

pub(crate) const SELECT_ABS_SAT: &[&str] = &["scalar", "vector", "median"];

pub(crate) const FIX_SGPR_COPIES: &[&str] = &[
    "copy of a constant",
    "copy of SCC",
    "copy kept scalar",
    "copy or PHI moved to VGPRs",
    "instruction moved to the vector unit",
    "sequence built in VGPRs",
    "PHI moved to AGPRs",
    "readfirstlane of a copy",
    "readfirstlane of an operand",
    "writelane operand",
    "vector address",
    "addr64",
    "waterfall loop",
    "M0 initialisation merged",
    "M0 initialisation hoisted",
];

pub(crate) const FOLD_OPERANDS: &[&str] = &[
    "constant",
    "register",
    "commuted",
    "other-opcode",
    "carry-in-vcc",
    "packed-constant",
    "whole-scalar",
    "copy-of-copy",
    "copy-of-constant",
    "lane-of-uniform-value",
    "stack-address",
    "address-in-vector-unit",
    "evaluated",
    "equal-arms",
    "zeroed-half",
    "clamp",
    "output-scale",
    "repeated-m0",
    "unread-move",
    "tuple-in-agprs",
    "user-reads-agprs",
    "phi-in-agprs",
    "load-into-agprs",
    "shared-agpr-read",
];

pub(crate) const I1_COPIES: &[&str] = &["phi", "copy-to-boolean", "copy-to-vgpr"];

pub(crate) const OPT_PHIS: &[&str] = &["single-value", "dead-cycle"];

pub(crate) const MACHINE_LICM: &[&str] = &["hoisted", "reused", "preheader"];

pub(crate) const MACHINE_SINK: &[&str] = &["sunk", "coalesced", "split-edge"];

pub(crate) const MACHINE_CSE: &[&str] = &["reused", "commuted", "read-through-copy", "hoisted"];

pub(crate) const PEEPHOLE_OPT: &[&str] = &[
    "copy-source",
    "repeated-copy",
    "restoring-copy",
    "copy-of-constant",
    "repeated-constant",
    "literal-factor",
    "literal-addend",
    "zero-test",
    "bit-test",
];

pub(crate) const DPP_COMBINE: &[&str] = &["all-lanes", "identity", "wide-move"];

pub(crate) const PEEPHOLE_SDWA: &[&str] =
    &["source-field", "result-field", "preserved-result", "carry-in-vcc", "condition-in-vcc"];

pub(crate) const LOAD_STORE_OPT: &[&str] = &["lds", "scalar", "buffer", "typed-buffer", "image", "flat", "shared-base"];

pub(crate) const DEAD_MI_ELIMINATION: &[&str] = &["erased"];

pub(crate) const SHRINK_INSTRUCTIONS: &[&str] = &[
    "32-bit-encoding",
    "commuted",
    "literal",
    "multiply-add-literal",
    "null-result",
    "16-bit-immediate",
    "reversed-constant",
    "inverted-constant",
    "bit-set",
    "swap",
    "sequential-address",
];

pub(crate) const EXEC_MASKING_PRE_RA: &[&str] =
    &["else-mask", "negated-condition", "exec-copy", "program-end", "liveness-flags", "dead-def"];

pub(crate) const EXEC_MASKING: &[&str] = &["terminator", "save-exec", "exec-write", "else-mask", "cmpx"];

pub(crate) const MACHINE_CP: &[&str] = &["renamed-def", "forwarded-source", "redundant-copy", "dead-copy"];

pub(crate) const PRE_EMIT_PEEPHOLE: &[&str] =
    &["exec-first", "masked-compare", "constant-mask", "short-skip", "index-region", "unpack"];

pub(crate) const MINIMIZE_SCC: &[&str] = &[
    "saved-condition",
    "zero-test",
    "increment-carry",
    "repeated-compare",
    "producer-next-to-reader",
    "clobber-moved",
    "producer-moved",
    "producer-recomputed",
    "reader-inverted",
];

pub(crate) const ENCODE_CONSTANTS: &[&str] = &["literal", "reversed-literal", "vector-move"];

pub(crate) const FOLD_ADDRESSES: &[&str] = &["scalar-base"];

pub(crate) const PAIR_COPIES: &[&str] = &["existing-pair", "received-pair", "new-pair"];

pub(crate) const SHARE_VALUES: &[&str] = &[
    "repeated-address",
    "hoisted-address",
    "repeated-constant",
    "hoisted-constant",
    "repeated-value",
    "common-to-both-arms",
];

pub(crate) const THREAD_BRANCHES: &[&str] = &["known-outcome"];
