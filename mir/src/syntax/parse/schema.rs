//! The schemas of `frameInfo` and `machineFunctionInfo`. Most keys are only copied to the output, but a misspelled key
//! must still be an error.

use std::ops::Range;

use super::error::{ParseResult, make_error, require_release};
use super::yaml::{check_brackets, iter_scalars};
use crate::format_suggestion;
use crate::syntax::document::iter_lines;
use crate::syntax::release_keys::find_key_predicate;
use crate::target::{PhysReg, RegFile, Release};

#[derive(Clone, Copy)]
pub(super) enum ValueKind {
    Boolean,
    Number,
    /// A string. Any validation is done by the code that uses it.
    Text,
    Keyword(&'static [&'static str]),
    List,
    /// A power of two.
    Alignment,
    /// A reference to a stack object, which the header's parser resolves.
    StackObject,
    RegisterList,
    /// The location of a function argument: `{ reg: '$sgpr4', mask: 1023 }` or `{ offset: 0 }`.
    Argument(RegFile),
    Mapping(Schema),
}
use ValueKind::*;

/// The keys of a mapping, in llc's printing order.
type Schema = &'static [(&'static str, ValueKind)];

pub(super) const FRAME_INFO: Schema = &[
    ("isFrameAddressTaken", Boolean),
    ("isReturnAddressTaken", Boolean),
    ("hasStackMap", Boolean),
    ("hasPatchPoint", Boolean),
    ("stackSize", Number),
    ("offsetAdjustment", Number),
    ("maxAlignment", Number),
    ("adjustsStack", Boolean),
    ("hasCalls", Boolean),
    ("framePointerPolicy", Keyword(&["none", "non-leaf", "all", "reserved", "non-leaf-no-reserve"])),
    ("stackProtector", Text),
    ("functionContext", Text),
    ("maxCallFrameSize", Number),
    ("cvBytesOfCalleeSavedRegisters", Number),
    ("hasOpaqueSPAdjustment", Boolean),
    ("hasVAStart", Boolean),
    ("hasMustTailInVarArgFunc", Boolean),
    ("hasTailCall", Boolean),
    ("isCalleeSavedInfoValid", Boolean),
    ("localFrameSize", Number),
    ("savePoint", List),
    ("restorePoint", List),
];

pub(super) const MACHINE_FUNCTION_INFO: Schema = &[
    ("explicitKernArgSize", Number),
    ("maxKernArgAlign", Alignment),
    ("ldsSize", Number),
    ("gdsSize", Number),
    ("dynLDSAlign", Alignment),
    ("isEntryFunction", Boolean),
    ("isChainFunction", Boolean),
    ("noSignedZerosFPMath", Boolean),
    ("memoryBound", Boolean),
    ("waveLimiter", Boolean),
    ("hasSpilledSGPRs", Boolean),
    ("hasSpilledVGPRs", Boolean),
    ("numWaveDispatchSGPRs", Number),
    ("numWaveDispatchVGPRs", Number),
    ("scratchRSrcReg", Text),
    ("frameOffsetReg", Text),
    ("stackPtrOffsetReg", Text),
    ("bytesInStackArgArea", Number),
    ("returnsVoid", Boolean),
    ("argumentInfo", Mapping(ARGUMENT_INFO)),
    ("psInputAddr", Number),
    ("psInputEnable", Number),
    ("maxMemoryClusterDWords", Number),
    ("mode", Mapping(MODE)),
    ("highBitsOf32BitAddress", Number),
    ("occupancy", Number),
    ("spillPhysVGPRs", RegisterList),
    ("wwmReservedRegs", List),
    ("scavengeFI", StackObject),
    ("vgprForAGPRCopy", Text),
    ("sgprForEXECCopy", Text),
    ("longBranchReservedReg", Text),
    ("hasInitWholeWave", Boolean),
    ("dynamicVGPRBlockSize", Number),
    ("scratchReservedForDynamicVGPRs", Number),
    ("numKernargPreloadSGPRs", Number),
    ("isWholeWaveFunction", Boolean),
    ("minNumAGPRs", Number),
];

const ARGUMENT_INFO: Schema = &[
    ("privateSegmentBuffer", Argument(RegFile::Scalar)),
    ("dispatchPtr", Argument(RegFile::Scalar)),
    ("queuePtr", Argument(RegFile::Scalar)),
    ("kernargSegmentPtr", Argument(RegFile::Scalar)),
    ("dispatchID", Argument(RegFile::Scalar)),
    ("flatScratchInit", Argument(RegFile::Scalar)),
    ("privateSegmentSize", Argument(RegFile::Scalar)),
    ("firstKernArgPreloadReg", Argument(RegFile::Scalar)),
    ("workGroupIDX", Argument(RegFile::Scalar)),
    ("workGroupIDY", Argument(RegFile::Scalar)),
    ("workGroupIDZ", Argument(RegFile::Scalar)),
    ("workGroupInfo", Argument(RegFile::Scalar)),
    ("LDSKernelId", Argument(RegFile::Scalar)),
    ("privateSegmentWaveByteOffset", Argument(RegFile::Scalar)),
    ("implicitArgPtr", Argument(RegFile::Scalar)),
    ("implicitBufferPtr", Argument(RegFile::Scalar)),
    ("workItemIDX", Argument(RegFile::Vector)),
    ("workItemIDY", Argument(RegFile::Vector)),
    ("workItemIDZ", Argument(RegFile::Vector)),
];

const MODE: Schema = &[
    ("ieee", Boolean),
    ("dx10-clamp", Boolean),
    ("fp32-input-denormals", Boolean),
    ("fp32-output-denormals", Boolean),
    ("fp64-fp16-input-denormals", Boolean),
    ("fp64-fp16-output-denormals", Boolean),
];

/// Fails if `release` does not have the known `key` at `offset`.
#[inline]
pub(super) fn check_key_release(release: Release, key: &str, offset: usize) -> ParseResult<()> {
    find_key_predicate(key)
        .map_or(Ok(()), |has_key| require_release(release, offset, has_key, format_args!("the key '{key}'")))
}

/// Validates the mapping in `range` of `document` against `schema`. `range` starts just after the colon of its key.
pub(super) fn check_mapping(document: &str, range: Range<usize>, schema: Schema, release: Release) -> ParseResult<()> {
    let is_content = |(_, line): &(usize, &str)| !matches!(line.trim_ascii_start().bytes().next(), None | Some(b'#'));
    let get_indent = |line: &str| line.len() - line.trim_ascii_start().len();
    let mut remaining_lines = iter_lines(&document[range.clone()]).filter(is_content).peekable();
    // Flow mappings are rare and short, so all other validation of them is left to llc.
    match remaining_lines.peek() {
        Some((_, line)) if line.trim_ascii_start().starts_with('{') => {
            return iter_scalars(document, range)
                .try_for_each(|scalar| check_key_release(release, scalar.key, scalar.range.start));
        }
        Some((0, _)) => return make_error(range.start, "expected a key on the next line"),
        _ => {}
    }
    let (mut seen_keys, mut next_key_index) = (0u64, 0);
    while let Some((offset, line)) = remaining_lines.next() {
        let (indent, content) = (get_indent(line), line.trim_ascii_start());
        let start = range.start + offset + indent;
        let Some(colon) = content.bytes().position(|byte| byte == b':') else {
            return make_error(start, "expected a key and a colon");
        };
        let key = content[..colon].trim_ascii_end();
        let Some(key_index) =
            (next_key_index..schema.len()).chain(0..next_key_index).find(|&key_index| schema[key_index].0 == key)
        else {
            return make_error(
                start,
                format!("unknown key '{key}'{}", format_suggestion(key, schema.iter().map(|entry| entry.0))),
            );
        };
        check_key_release(release, key, start)?;
        if seen_keys >> key_index & 1 != 0 {
            return make_error(start, format!("duplicate key '{key}'"));
        }
        (seen_keys, next_key_index) = (seen_keys | 1 << key_index, key_index + 1);
        let is_continuation_line = |(_, next): &(usize, &str)| {
            get_indent(next) > indent || next.trim_ascii_start().starts_with(['-', ']', '}'])
        };
        let (last_offset, last) =
            std::iter::from_fn(|| remaining_lines.next_if(is_continuation_line)).last().unwrap_or((offset, line));
        check_value(document, start + colon + 1..range.start + last_offset + last.len(), schema[key_index].1, release)?;
    }
    Ok(())
}

fn check_value(document: &str, range: Range<usize>, value_kind: ValueKind, release: Release) -> ParseResult<()> {
    let (start, text) = (range.start, document[range.clone()].trim_ascii());
    let mut values = iter_scalars(document, range.clone());
    if matches!(value_kind, Text | List | StackObject | RegisterList | Argument(_)) {
        check_brackets(document, range.clone())?;
    }
    let is_list = text.is_empty() || text.starts_with(['[', '-', '#']);
    let parse_register = |name: &str| name.strip_prefix('$').and_then(PhysReg::from_name);
    let is_in_reg_file = |file, name: &str| {
        parse_register(name).is_some_and(|reg| reg.get_file_and_index().is_some_and(|position| position.0 == file))
    };
    match value_kind {
        Boolean if matches!(text, "true" | "false") => Ok(()),
        Number if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => Ok(()),
        Boolean | Number | Text => match (values.next(), values.next(), value_kind) {
            (Some(_), Some(second), _) => make_error(second.range.start, "expected a single value for this key"),
            (_, _, Text) => Ok(()),
            (Some(scalar), _, Boolean) => scalar.parse_boolean().map(drop),
            (Some(scalar), ..) if scalar.text.starts_with("0x") => Ok(()),
            (Some(scalar), ..) => scalar.parse_number::<i64>().map(drop),
            (None, ..) => make_error(start, "this key has no value"),
        },
        Keyword(keywords) if values.next().is_some_and(|scalar| keywords.contains(&scalar.text)) => Ok(()),
        Keyword(keywords) => make_error(start, format!("expected one of {}", keywords.join(", "))),
        Alignment => match values.next() {
            Some(scalar) if scalar.parse_number::<u64>()?.is_power_of_two() => Ok(()),
            scalar => make_error(scalar.map_or(start, |scalar| scalar.range.start), "expected a power of two"),
        },
        StackObject => match values.next() {
            Some(scalar) if ["%stack.", "%fixed-stack."].iter().any(|prefix| scalar.text.starts_with(prefix)) => Ok(()),
            scalar => {
                make_error(scalar.map_or(start, |scalar| scalar.range.start), "expected %stack.N or %fixed-stack.N")
            }
        },
        List if is_list => Ok(()),
        RegisterList if is_list => match values.find(|scalar| parse_register(scalar.text).is_none()) {
            Some(scalar) => make_error(scalar.range.start, format!("unknown register '{}'", scalar.text)),
            None => Ok(()),
        },
        List | RegisterList => make_error(start, "expected a list"),
        Argument(file) => values.try_for_each(|scalar| match scalar.key {
            "reg" if is_in_reg_file(file, scalar.text) => Ok(()),
            "reg" => make_error(scalar.range.start, format!("invalid register '{}' for this argument", scalar.text)),
            "mask" | "offset" => Ok(()),
            _ => make_error(scalar.range.start, "expected an entry like { reg: '$sgpr4' } or { offset: 0 }"),
        }),
        Mapping(schema) => check_mapping(document, range, schema, release),
    }
}
