//! A function's subtarget and `MachineFunctionInfo`, from the command line, the IR function and the header.

use super::document_index::{DocumentIndex, FieldKind, HeaderField};
use super::error::{ParseResult, locate_error, make_error, require_release};
use super::parser::Parser;
use super::yaml::{Scalar, iter_scalars};
use crate::syntax::ir_module::{IrFunction, IrModule};
use crate::syntax::target_options::TargetOptions;
use crate::target::{PhysReg, RegFile, Release, Subtarget, Triple};
use crate::{CallingConv, Function, MachineFunctionInfo, Properties};

/// Returns the name that identifies the function of the unnamed IR function `number`.
pub(super) fn format_unnamed_function(number: &str) -> String {
    format!("@{number}")
}

/// Creates an empty function with the name in `document_index`, or for the unnamed IR function `ir_number`. Returns
/// it with its IR function, if any.
pub(super) fn create_empty_function<'s>(
    document_index: &DocumentIndex<'s>,
    ir_number: Option<&str>,
    module: Option<&IrModule<'s>>,
    target: &TargetOptions,
    triple: Triple,
) -> ParseResult<(Function, Option<IrFunction<'s>>)> {
    let Some(field) = document_index.find_field(FieldKind::Name) else {
        return make_error(document_index.get_start_offset(), "this function has no 'name:'");
    };
    let scalar = document_index.get_scalar(field)?;
    let mut name = scalar.decode_string();
    let ir_function = module.and_then(|module| module.find_function(ir_number.unwrap_or(&name)));
    if let Some(number) = ir_number {
        let subject = format_args!("a function without a name");
        require_release(target.release, scalar.range.start, Release::has_unnamed_functions, subject)?;
        name = format_unnamed_function(number).into();
    }
    let function_info = match (module, ir_function) {
        (Some(module), Some(function)) => derive_function_info(target.release, module, function),
        (Some(_), None) => return make_error(scalar.range.start, format!("the IR module has no function '{name}'")),
        (None, _) => MachineFunctionInfo::default(),
    };

    let (function_cpu, function_features) =
        (function_info.get_attribute("target-cpu"), function_info.get_attribute("target-features").unwrap_or(""));
    let features = if target.is_fallback && function_cpu.is_some() { "" } else { &target.features };
    let subtarget = Subtarget::new(
        target.release,
        triple,
        function_cpu.unwrap_or(&target.cpu),
        &[function_features, features].join(","),
    );
    let mut func = Function::new(name, subtarget.map_err(|error| locate_error(scalar.range.start, error))?);
    func.set_line(field.line);
    func.header_mut().is_unnamed = ir_number.is_some();
    func.set_properties(Properties::NO_PHIS);
    *func.info_mut() = function_info;
    if !func.info.is_entry && document_index.find_field(FieldKind::MachineFunctionInfo).is_none() {
        func.info_mut().reserved = get_callee_frame_registers(&func.subtarget);
        func.info_mut().scratch_descriptor = func.info.reserved.iter().copied().find(|reg| reg.get_bit_width() == 128);
    }
    func.info_mut().reserved.extend(MachineFunctionInfo::PLACEHOLDER_REGS);
    Ok((func, ir_function))
}

/// Returns the stack pointer, frame pointer and, without flat scratch, scratch descriptor of a callable function.
fn get_callee_frame_registers(subtarget: &Subtarget) -> Vec<PhysReg> {
    let tuples = [(32, 1), (33, 1), (0, 4)].into_iter().take(if subtarget.uses_flat_scratch() { 2 } else { 3 });
    tuples.filter_map(|(first, dwords)| PhysReg::from_file_index(RegFile::Scalar, first, dwords)).collect()
}

fn derive_function_info(release: Release, module: &IrModule, function: IrFunction) -> MachineFunctionInfo {
    let calling_conv = function.parse_calling_conv();
    let is_entry = matches!(calling_conv, CallingConv::Kernel | CallingConv::Shader) && !function.is_chain();
    MachineFunctionInfo {
        is_entry,
        is_graphics_shader: is_entry && calling_conv == CallingConv::Shader && !function.is_compute_shader(),
        ..MachineFunctionInfo::from_attributes(release, calling_conv, module.collect_attributes(function))
    }
}

/// Returns the flag that `key` of `machineFunctionInfo:` sets.
fn find_flag<'i>(function_info: &'i mut MachineFunctionInfo, key: &str) -> Option<&'i mut bool> {
    Some(match key {
        "isEntryFunction" => &mut function_info.is_entry,
        "noSignedZerosFPMath" => &mut function_info.no_signed_zeros,
        "ieee" => &mut function_info.mode.ieee,
        "dx10-clamp" => &mut function_info.mode.dx10_clamp,
        "fp32-input-denormals" => &mut function_info.mode.f32_input_denormals,
        "fp32-output-denormals" => &mut function_info.mode.f32_output_denormals,
        "fp64-fp16-input-denormals" => &mut function_info.mode.f64_f16_input_denormals,
        "fp64-fp16-output-denormals" => &mut function_info.mode.f64_f16_output_denormals,
        _ => return None,
    })
}

/// The keys of `machineFunctionInfo:` whose values are reserved registers.
const RESERVED_REGISTER_KEYS: [&str; 7] = [
    "scratchRSrcReg",
    "frameOffsetReg",
    "stackPtrOffsetReg",
    "vgprForAGPRCopy",
    "sgprForEXECCopy",
    "longBranchReservedReg",
    "wwmReservedRegs",
];

/// Applies the `scalars` of `machineFunctionInfo:` to `function_info`. Omitted keys take their defaults rather than
/// the IR function's values. The field cannot express a dynamic denormal mode, so that is left unchanged.
fn apply_scalars<'s>(
    function_info: &mut MachineFunctionInfo,
    scalars: impl Iterator<Item = Scalar<'s>>,
    mut parse_register: impl FnMut(&Scalar<'s>) -> ParseResult<PhysReg>,
) -> ParseResult<()> {
    (function_info.is_entry, function_info.no_signed_zeros, function_info.mode) = Default::default();
    for scalar in scalars {
        if let Some(flag) = find_flag(function_info, scalar.key) {
            *flag = scalar.parse_boolean()?;
        } else if scalar.key == "ldsSize" {
            function_info.lds_size = scalar.text.parse().unwrap_or(0);
        } else if RESERVED_REGISTER_KEYS.contains(&scalar.key) && !scalar.text.is_empty() {
            let reg = parse_register(&scalar)?;
            function_info.reserved.push(reg);
            if scalar.key == "scratchRSrcReg" {
                function_info.scratch_descriptor = Some(reg);
            }
        }
    }
    Ok(())
}

/// Applies `text`, the value of `machineFunctionInfo:` as LLVM prints it, to `function_info`.
pub(crate) fn parse_printed_function_info(text: &str, function_info: &mut MachineFunctionInfo) -> Result<(), String> {
    let parse_register = |scalar: &Scalar| {
        let reg = scalar.text.strip_prefix('$').and_then(PhysReg::from_name);
        reg.map_or_else(|| make_error(scalar.range.start, format!("unknown register '{}'", scalar.text)), Ok)
    };
    apply_scalars(function_info, iter_scalars(text, 0..text.len()), parse_register).map_err(|error| error.message)
}

impl<'s> Parser<'s, '_> {
    pub(super) fn parse_machine_function_info(
        &mut self,
        document_index: &DocumentIndex<'s>,
        field: &HeaderField,
    ) -> ParseResult<()> {
        let mut function_info = std::mem::take(self.func.info_mut());
        apply_scalars(&mut function_info, document_index.iter_scalars(field), |scalar| {
            self.parse_embedded_value(document_index, scalar, Self::parse_physical_register)
        })?;
        *self.func.info_mut() = function_info;
        Ok(())
    }
}
