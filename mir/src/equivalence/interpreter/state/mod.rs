//! The components of the state of a wave. None of them dispatches on opcodes.

pub(super) mod address;
pub(super) mod event_log;
pub(super) mod input_source;
pub(super) mod memory;
pub(super) mod mode_register;
pub(super) mod path_recorder;
mod physical_registers;
pub(crate) mod register_access;
pub(super) mod register_file;
pub(super) mod step_counter;
mod virtual_registers;
