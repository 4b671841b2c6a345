//! Compiling LLVM IR with llc and the plugin, without making any function worse than llc alone does.

mod compiler;
mod fallback;
mod flags;
mod ir;
mod metrics;
mod plugin_llc;

pub use compiler::Compiler;
pub use flags::CodegenFlags;
pub use ir::IrInput;
pub use plugin_llc::PluginLlc;
