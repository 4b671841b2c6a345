//! The files of `--keep-mir`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mir::syntax::{MirFile, PrintOptions, TargetOptions, print_function};
use mir::target::Release;

use crate::files;

/// Collects the function documents of each file. The IR module, which precedes them, is only final at the end.
pub struct KeptMir {
    directory: PathBuf,
    stem: String,
    /// Keyed by the part of the file name between the stem and `.mir`.
    documents: BTreeMap<String, String>,
}

impl KeptMir {
    /// Creates the collection for the compilation of `input`, which is `-` for standard input.
    pub fn new(directory: &Path, input: &Path) -> KeptMir {
        let stem = input.file_stem().filter(|&stem| stem != "-").map_or("stdin".into(), |stem| stem.to_string_lossy());
        KeptMir { directory: directory.to_owned(), stem: stem.into_owned(), documents: BTreeMap::new() }
    }

    pub(super) fn append_document(&mut self, key: String, document: &str) {
        *self.documents.entry(key).or_default() += document;
    }

    /// Makes `document` the only function of the file for `key`, and returns the path of that file.
    pub(super) fn replace_documents(&mut self, key: String, document: &str) -> PathBuf {
        let path = self.get_path(&key);
        self.documents.insert(key, document.to_owned());
        path
    }

    fn get_path(&self, key: &str) -> PathBuf {
        self.directory.join(format!("{}.{key}.mir", self.stem))
    }

    pub(super) fn write_files(&self, module: &str, release: Release) -> Result<()> {
        let directory = &self.directory;
        fs::create_dir_all(directory).with_context(|| format!("cannot create directory {}", directory.display()))?;
        self.documents.iter().try_for_each(|(key, documents)| {
            let text = make_llc_readable(format!("{module}{documents}"), release);
            files::replace_contents(&self.get_path(key), |file| file.write_all(text.as_bytes()))
        })
    }
}

/// Prints the MIR file `text` again in the form that llc can parse, which its own output may lack. Returns `text` if
/// the runner cannot parse it either.
pub(super) fn make_llc_readable(text: String, release: Release) -> String {
    let reprint_file = || {
        let (file, mut output) = (MirFile::split_documents(&text).ok()?, String::new());
        file.print_module(&mut output);
        for index in 0..file.count_functions() {
            // The compiler has added its target flags to the attributes of each function.
            let func = file.parse_function(index, &TargetOptions { release, ..Default::default() }).ok()?;
            print_function(&func, PrintOptions { llc_readable: true, simplify: false }, &mut output);
        }
        Some(output)
    };
    reprint_file().unwrap_or(text)
}
