//! The flags that select the LLVM programs of RUN lines, shared by `test` and `update-checks`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

use super::table::CommandTable;
use crate::Session;
use crate::lit::{Llc, ToolDirectory, Tools};
use crate::llc::LlcProgram;
use crate::release::ReleaseFlag;

#[derive(clap::Args)]
pub struct ToolFlags {
    /// Run llc, opt and LLVM's other tools from this directory, and allow utilities such as sed, as lit does
    #[arg(long, value_name = "DIRECTORY", conflicts_with = "llc")]
    pub llvm_tools: Option<PathBuf>,

    #[command(flatten)]
    pub release: ReleaseFlag,

    #[arg(skip)]
    directory: OnceLock<ToolDirectory>,
}

impl ToolFlags {
    /// Returns the tools for these flags. `llc` is the value of `--llc`, and `use_llc` selects the commands that it runs.
    pub fn create_tools<'a, 's: 'a>(
        &'a self,
        llc: Option<&'a Path>,
        use_llc: fn(&'a Path) -> Llc<'a>,
        session: &mut Session<'s>,
        commands: &CommandTable,
    ) -> Result<Tools<'a>> {
        let directory = self.llvm_tools.as_deref().map(ToolDirectory::open).transpose()?;
        let directory = directory.map(|directory| self.directory.get_or_init(|| directory));
        let program = LlcProgram::new(directory.map(ToolDirectory::get_llc).or(llc.map(Path::to_owned)));
        Ok(Tools {
            commands: commands.in_process,
            registry: session.registry,
            llc: directory.map(Llc::Directory).or(llc.map(use_llc)).unwrap_or(Llc::Ours),
            release: program.select_test_release(self.release, session.stderr)?,
            colour: session.colour,
        })
    }
}
