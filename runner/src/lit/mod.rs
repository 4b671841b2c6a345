//! A test runner for the format of LLVM's lit, in which the `RUN:` lines of a file specify how to run and check it.

mod condition;
mod discover;
pub(crate) mod execute;
mod expand;
mod history;
pub(crate) mod junit;
mod result;
mod script;
mod shell;
mod substitute;
mod test_runner;
mod tool_directory;
mod tools;

pub(crate) use discover::discover_tests;
pub use discover::{discover, discover_files};
pub(crate) use history::TestHistory;
pub use result::Verdict;
pub(crate) use result::{TestCounts, TestResult};
pub use script::{RunLine, Script};
pub(crate) use shell::split_arguments;
pub use shell::{Command, ExpectedExit, Pipeline, Redirection, RunCondition, Stream};
pub(crate) use test_runner::reject_unknown_names;
pub use test_runner::run;
pub use tool_directory::ToolDirectory;
pub use tools::{Exit, InProcess, Llc, Tools};
