//! The header of a snapshot: the function's subtarget, attributes and stack frame.

use super::names::{ReceivedNames, report_unknown_name};
use super::wire::{ExchangeError, Reader, Result};
use crate::syntax::parse_printed_function_info;
use crate::target::{Cpu, Feature, PhysReg, Release, SubReg, Subtarget};
use crate::{CallingConv, Function, MachineFunctionInfo, StackObject};

/// A copy of a machine function in LLVM.
pub struct Snapshot {
    /// The function.
    pub func: Function,
    /// The size of the stack frame in bytes, which is 0 until the prologue is inserted.
    pub frame_size: u64,
    /// Why `func` is not an exact copy and must not be transformed, if so.
    pub unsupported_reason: Option<&'static str>,
}

pub(super) fn read_subtarget(reader: &mut Reader) -> Result<Subtarget> {
    let release: Release = reader.read_string()?.parse().map_err(|message: String| ExchangeError(message.into()))?;
    let (triple, cpu, is_cpu_valid) = (reader.read_string()?, reader.read_string()?, reader.read_integer::<u8>()? != 0);
    // LLVM only warns about an unknown processor, and uses the generic one. That of another release is an error here.
    let cpu = if is_cpu_valid || Cpu::from_name(&cpu).is_some() { &cpu } else { "" };
    // No pass can depend on a feature that the tables lack.
    let features = reader.read_list(|reader| Ok(Feature::from_name(&reader.read_string()?)))?.into_iter().flatten();
    // A subregister index is also the value of an immediate, so it cannot be exchanged by name.
    for (name, number) in reader.read_list(Reader::read_string)?.into_iter().zip(1..) {
        if SubReg::from_llvm_number(number, release).is_none_or(|sub| sub.name() != name) {
            return Err(report_unknown_name(&format!("subregister index {number}"), &name));
        }
    }
    let subtarget = triple.parse().and_then(|triple| Subtarget::from_resolved_features(release, triple, cpu, features));
    subtarget.map_err(|error| ExchangeError(error.message.into()))
}

/// Classifies LLVM's number of a calling convention, which is part of the bitcode format.
fn classify_calling_conv(number: u32) -> CallingConv {
    match number {
        // `spir_kernel` and `amdgpu_kernel`.
        76 | 91 => CallingConv::Kernel,
        // `amdgpu_gfx` and `amdgpu_gfx_whole_wave`.
        100 | 124 => CallingConv::Gfx,
        // The seven shader stages, and the two chain conventions.
        87..=90 | 93 | 95 | 96 | 104 | 105 => CallingConv::Shader,
        _ => CallingConv::Callable,
    }
}

/// Reads the function's information, except for its live-ins, and the size of its stack frame.
pub(super) fn read_function_info(
    reader: &mut Reader,
    release: Release,
    phys_regs: &mut ReceivedNames<PhysReg>,
) -> Result<(MachineFunctionInfo, u64)> {
    let calling_conv_number = reader.read_integer()?;
    let calling_conv = classify_calling_conv(calling_conv_number);
    let mut info = MachineFunctionInfo::from_attributes(release, calling_conv, reader.read_string()?.into());
    info.is_graphics_shader = matches!(calling_conv_number, 87..=89 | 93 | 95 | 96);
    info.reserved.extend(MachineFunctionInfo::PLACEHOLDER_REGS);
    parse_printed_function_info(&reader.read_string()?, &mut info).map_err(|message| ExchangeError(message.into()))?;
    let (frame_size, max_alignment) = (reader.read_integer()?, reader.read_integer()?);
    if !info.is_entry {
        info.reserve_base_pointer(max_alignment);
    }
    info.stack = reader.read_list(|reader| {
        Ok(StackObject { name: None, size: reader.read_integer()?, alignment: reader.read_integer()? })
    })?;
    info.fixed_offsets = reader.read_list(Reader::read_signed)?;
    info.callee_saved.is_valid = reader.read_bool()?;
    info.callee_saved.saved = reader.read_list(|reader| phys_regs.read_name(reader))?;
    info.callee_saved.overrides = reader.read_list(|reader| phys_regs.read_name(reader))?;
    Ok((info, frame_size))
}
