//! Notes for errors caused by MIR from an unsupported LLVM release or for another target.

use crate::target::{Opcode, Release};

/// Each entry is a substring of the source line, a substring of the error message, and a description of the change.
const LLVM_VERSION_CHANGES: &[(&str, &str, &str)] = &[
    ("hasEHCatchret", "unknown field", "'hasEHCatchret' is now 'hasEHContTarget'"),
    ("Point:", "a list", "'savePoint' and 'restorePoint' are now lists; delete an empty one"),
    ("ehcatchret-target", "unknown block attribute", "blocks no longer have 'ehcatchret-target'"),
    ("address-taken", "unknown block attribute", "'address-taken' is now 'machine-block-address-taken'"),
    ("scratchWaveOffsetReg", "unknown key", "'scratchWaveOffsetReg' was removed; delete it"),
    (
        "-denormals",
        "unknown key",
        "each denormal mode is now two keys, such as 'fp32-input-denormals' and 'fp32-output-denormals'",
    ),
    ("%exec", "", "physical registers now start with '$', as in '$exec'"),
    ("%vgpr0", "", "physical registers now start with '$', as in '$vgpr0'"),
    ("%sgpr0", "", "physical registers now start with '$', as in '$sgpr0'"),
    ("csr_amdgpu_highregs", "", "the register mask 'csr_amdgpu_highregs' is now 'csr_amdgpu'"),
    ("", "'implicit $mode'", "floating-point instructions now read $mode"),
    (
        "BUFFER_",
        "cpol, swz), but has",
        "glc, slc and dlc are now bits of the one operand cpol, and tfe is part of the opcode",
    ),
    ("", "cpol), but has", "glc, slc and dlc are now bits of the one operand cpol"),
    ("_t16_e", " of V_", "a _t16 opcode now takes 16-bit registers; the form with 32-bit ones is _fake16"),
    ("_t16_e64", "op_sel), but has", "a _t16 opcode now takes 16-bit registers and op_sel; the old form is _fake16"),
    (
        "V_READFIRSTLANE_B32",
        "must be in sreg_32_xm0",
        "V_READFIRSTLANE_B32 may no longer write M0, so its class is narrower",
    ),
    ("", "_xnull, but", "scalar addresses and descriptors now have classes without the null register"),
    (
        "INLINEASM",
        "must be in",
        "the flag words of inline assembly encode register class IDs, which change with each release",
    ),
    ("V_DUAL_", "unknown opcode", "the V_DUAL opcodes now end in their generation, such as _gfx11"),
    ("V_ADD_I32_e32", "unknown opcode", "V_ADD_I32 with a carry is now V_ADD_CO_U32"),
    ("V_SUB_I32_e32", "unknown opcode", "V_SUB_I32 with a carry is now V_SUB_CO_U32"),
    ("V_SUBREV_I32_e", "unknown opcode", "V_SUBREV_I32 is now V_SUBREV_CO_U32"),
    ("G_GEP", "unknown opcode", "G_GEP is now G_PTR_ADD"),
    ("G_PTR_MASK", "unknown opcode", "G_PTR_MASK is now G_PTRMASK, which takes the mask in a register"),
    ("SI_MASK_BRANCH", "unknown opcode", "SI_MASK_BRANCH was removed; use S_CBRANCH_EXECZ"),
];

/// The kinds of names that releases add, as error messages call them.
const NEW_NAME_KINDS: [&str; 12] = [
    "key",
    "field",
    "opcode",
    "CPU",
    "feature",
    "architecture",
    "intrinsic",
    "memory flag",
    "register",
    "register class or bank",
    "subregister index",
    "block attribute",
];

/// Other targets, with prefixes of the register and class names that typically appear first in their functions.
const OTHER_TARGET_PREFIXES: &[(&str, &[&str])] = &[
    ("X86", &["$eax", "$edi", "$esi", "$rax", "$rdi", "$rsi", "$rbp", "$xmm", "gr8", "gr16", "gr32", "gr64", "vr128"]),
    ("AArch64", &["$w0", "$w1", "gpr32", "gpr64", "fpr32", "fpr64"]),
    ("R600", &["$t0_", "$t1_", "r600_"]),
    ("a CPU such as AArch64, ARM, PowerPC or RISC-V", &["$x", "$r", "$d0", "$q0", "$s0", "$f1", "$lr", "gpr", "g8rc"]),
];

/// Returns a note for the error `message` on the source text `line`, if it is typical of MIR from an unsupported
/// release or for another target.
pub fn explain_incompatible_mir(line: &str, message: &str) -> Option<String> {
    let explain_other_target = || {
        let name = message.strip_prefix("unknown register")?.split('\'').nth(1)?;
        let (target, _) =
            OTHER_TARGET_PREFIXES.iter().find(|target| target.1.iter().any(|prefix| name.starts_with(prefix)))?;
        Some(format!("this looks like MIR for {target}, but only amdgcn is supported"))
    };
    find_version_change(line, message)
        .map(|change| format!("if this is from an older LLVM: {change}"))
        .or_else(explain_other_target)
        .or_else(|| explain_newer_release(message))
}

fn explain_newer_release(message: &str) -> Option<String> {
    let (kind, rest) = message.strip_prefix("unknown ")?.split_once(" '")?;
    let (name, _) = rest.split_once('\'')?;
    let alternative = match kind {
        "feature" => "; if it is from an older LLVM, a feature that the CPU implies can be deleted",
        _ => "",
    };
    NEW_NAME_KINDS.contains(&kind).then(|| {
        format!(
            "if this is from an LLVM newer than {}, the runner's tables are too old: they have no {kind} '{name}'{alternative}",
            Release::NEWEST
        )
    })
}

fn find_version_change(line: &str, message: &str) -> Option<&'static str> {
    let known_change = LLVM_VERSION_CHANGES.iter().find(|change| line.contains(change.0) && message.contains(change.1));
    let explain_missing_suffix = || {
        let (name, _) = message.strip_prefix("unknown opcode '")?.split_once('\'')?;
        Opcode::from_name(&format!("{name}_e64"))
            .map(|_| "an opcode with only the 64-bit encoding now ends in _e64 too")
    };
    known_change.map(|change| change.2).or_else(explain_missing_suffix)
}
