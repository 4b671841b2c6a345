//! End-to-end tests of the commands. They share one binary, because linking takes longer than running them.

#[cfg(unix)]
mod assembly_checks;
#[cfg(unix)]
mod bisect;
#[cfg(target_os = "linux")]
mod compile;
#[cfg(target_os = "linux")]
mod exchange;
mod explore;
mod filecheck;
mod fuzz;
mod input;
#[cfg(target_os = "linux")]
mod llvm_tools;
#[cfg(unix)]
mod mock_passes;
#[cfg(target_os = "linux")]
mod mock_plugin;
#[cfg(target_os = "linux")]
mod output_files;
mod pipelines;
#[cfg(target_os = "linux")]
mod plugin_flags;
#[cfg(target_os = "linux")]
mod plugin_server;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod reduce;
mod releases;
mod run;
mod run_lines;
mod semantics;
mod stats;
mod support;
mod update_checks;
mod verifier;
