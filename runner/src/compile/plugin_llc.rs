//! Runs llc with the plugin, and serves it from this process.

use std::ffi::OsString;

use anyhow::{Result, anyhow, ensure};
use mir::target::Release;

use super::ir::IrInput;
use crate::llc::{Llc, LlcOutput};
use crate::plugin::{Connection, Disconnected, Library};

/// An llc, its plugin and the module to compile.
pub struct PluginLlc<'a> {
    pub llc: Llc,
    pub library: Library,
    pub release: Release,
    pub ir: &'a IrInput<'a>,
    /// The flags of each llc process, except for `-filetype`.
    pub flags: Vec<String>,
}

impl PluginLlc<'_> {
    /// Compiles the module to `filetype`. `serve_connection` must answer the plugin until the compilation finishes.
    pub fn run_compilation(
        &self,
        filetype: &str,
        serve_connection: impl FnOnce(&mut Connection) -> Result<()>,
    ) -> Result<LlcOutput> {
        let (input_argument, stdin) = self.ir.get_llc_input();
        let mut load_flag = OsString::from("-load=");
        load_flag.push(&self.library.path);
        let flags = self.flags.iter().cloned().chain([format!("-filetype={filetype}"), "-o=-".into(), "-x=ir".into()]);
        let arguments = flags.map(OsString::from).chain([input_argument, load_flag]);
        let mut is_finished = true;
        let output = self.llc.run_with_socket(arguments, stdin, "-amdgpu-mir-socket", |input, output| {
            match serve_connection(&mut Connection::new(input, output)) {
                // llc's own status and messages explain why it has disconnected.
                Err(error) if error.is::<Disconnected>() => is_finished = false,
                result => result?,
            }
            Ok(())
        });
        let output = output.map_err(|error| suggest_newer_release(error, self.release))?;
        ensure!(
            is_finished,
            "no native pass ran, because llc did not run its default pipeline for amdgcn; check the module's triple and \
             the flags for llc"
        );
        Ok(output)
    }
}

/// Adds a note to an `error` of the llc of `release` that is typical of IR from a newer one.
fn suggest_newer_release(error: anyhow::Error, release: Release) -> anyhow::Error {
    let message = format!("{error:#}");
    let symptoms = ["floating point constant invalid for type", "Producer: 'LLVM"];
    if release == Release::NEWEST || !symptoms.iter().any(|symptom| message.contains(symptom)) {
        return error;
    }
    anyhow!("{message}\nnote: this is LLVM {release}; -llvm-version selects a newer release")
}
