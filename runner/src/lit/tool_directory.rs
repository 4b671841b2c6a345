//! The directory of `--llvm-tools`: the programs that it lets a test start, and the features of that build of LLVM.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The standard utilities that are looked up on the PATH, and that write no file unless an option tells them to.
const TEXT_UTILITIES: [&str; 19] = [
    "awk", "cat", "cmp", "cut", "diff", "echo", "false", "grep", "head", "ls", "od", "printf", "sed", "sort", "tail",
    "tr", "true", "uniq", "wc",
];

/// The standard utilities that modify the files that they name.
const FILE_UTILITIES: [&str; 5] = ["cp", "mkdir", "mv", "rm", "touch"];

/// The `bin` directory of a build or installation of LLVM.
#[derive(Debug)]
pub struct ToolDirectory {
    path: PathBuf,
    /// The features for conditions that depend on the build, such as `asserts`.
    pub(super) features: Vec<String>,
}

impl ToolDirectory {
    /// Queries the llc in the directory `path`.
    pub fn open(path: &Path) -> Result<ToolDirectory> {
        let path = std::path::absolute(path).context("--llvm-tools: expected a directory")?;
        let directory = ToolDirectory { path, features: Vec::new() };
        let llc = directory.get_llc();
        ensure!(llc.is_file(), "--llvm-tools: {} does not exist; expected LLVM's bin directory", llc.display());
        let output = crate::llc::Llc::new(llc).run_process(["--version"], &[])?;
        Ok(ToolDirectory { features: parse_features(&String::from_utf8_lossy(&output.stdout)), ..directory })
    }

    /// Returns the path of llc.
    pub fn get_llc(&self) -> PathBuf {
        self.path.join("llc")
    }

    /// Returns the path of the LLVM tool or standard utility `name`, if a test may start it.
    pub(super) fn find_program(&self, name: &str) -> Option<PathBuf> {
        match name {
            _ if is_utility(name) => Some(name.into()),
            _ if name.contains(std::path::is_separator) => None,
            _ => Some(self.path.join(name)).filter(|path| path.is_file()),
        }
    }
}

pub(super) fn is_utility(program: &str) -> bool {
    TEXT_UTILITIES.contains(&program) || FILE_UTILITIES.contains(&program)
}

/// Returns the paths among the `arguments` of `program` that it modifies, other than those of `-o`.
pub(super) fn list_modified_paths<'a>(program: &str, arguments: &'a [String]) -> Vec<&'a str> {
    let mut paths: Vec<&str> = arguments.iter().map(String::as_str).filter(|path| !path.starts_with('-')).collect();
    let is_in_place_flag = |flag: &String| flag.starts_with("-i") || flag.starts_with("--in-place");
    match program {
        "cp" | "split-file" => Vec::from_iter(paths.pop()),
        "sed" if arguments.iter().any(is_in_place_flag) => paths.into_iter().skip(1).collect(),
        _ if FILE_UTILITIES.contains(&program) => paths,
        _ => Vec::new(),
    }
}

/// Returns the features of the build whose `llc --version` prints `version`.
fn parse_features(version: &str) -> Vec<String> {
    let target_lines = version.split_once("Registered Targets:").map_or("", |(_, targets)| targets).lines();
    let format_feature = |target| match target {
        "nvptx64" => "nvptx-registered-target".to_owned(),
        "ppc32" => "powerpc-registered-target".to_owned(),
        "riscv32" => "riscv-registered-target".to_owned(),
        "wasm32" => "webassembly-registered-target".to_owned(),
        _ => format!("{target}-registered-target"),
    };
    let targets = target_lines.filter_map(|line| line.split_whitespace().next()).map(format_feature);
    targets.chain(version.contains("with assertions").then(|| "asserts".to_owned())).collect()
}
