//! Reduces a whole file: its functions, their code and headers, and the IR module.

use std::hash::BuildHasher;
use std::mem::{Discriminant, discriminant};

use anyhow::{Error, Result};
use itertools::Itertools;
use mir::Function;
use mir::syntax::{PrintOptions, TargetOptions, parse_functions, print_function};
use mir::verify::{ErrorKind, verify_function};
use passes::Pipeline;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::assumptions::Violations;
use super::function::{reduce_code, reduce_details};
use super::header::{list_header_keys, remove_yaml_field};
use super::ir_module;
use super::search::{Oracle, reduce_items};
use super::test_command::TestCommand;

/// The YAML documents of a file.
#[derive(Clone, PartialEq, Hash)]
pub struct ReducedFile {
    /// The IR module; empty if there is none.
    pub module: String,
    pub documents: Vec<String>,
}

fn format_document(func: &Function) -> String {
    let mut document = String::new();
    print_function(func, PrintOptions { simplify: true, llc_readable: true }, &mut document);
    document
}

impl ReducedFile {
    pub fn new(module: String, functions: &[Function]) -> ReducedFile {
        ReducedFile { module, documents: functions.iter().map(format_document).collect() }
    }

    pub fn format_text(&self) -> String {
        std::iter::once(&self.module).chain(&self.documents).join("")
    }

    /// Returns the functions, or none if the text does not parse.
    pub fn parse_functions(&self, target: &TargetOptions) -> Vec<Function> {
        parse_functions(&self.format_text(), target).unwrap_or_default()
    }

    fn with_document(&self, index: usize, document: String) -> ReducedFile {
        let mut file = self.clone();
        file.documents[index] = document;
        file
    }
}

/// The state of one reduction.
pub struct FileReducer<'a> {
    pub command: &'a TestCommand,
    /// The failure that the command must report.
    pub failure: &'a str,
    pub target: &'a TargetOptions,
    pub pipeline: &'a Pipeline,
    /// Receives the number of tests so far, and the file if it is a new best one. An error stops the reduction.
    pub report_progress: &'a mut dyn FnMut(usize, Option<&ReducedFile>) -> Result<()>,
}

/// Tests files with the command, if they are as valid as the input.
struct FileOracle<'a> {
    reducer: FileReducer<'a>,
    /// The kinds of verifier errors in the input.
    input_errors: FxHashSet<Discriminant<ErrorKind>>,
    /// For each function of the input, if the failure is a mismatch. Other violations could cause a false one.
    violations: FxHashMap<String, Violations>,
    /// The result for the hash of each tested file.
    results: FxHashMap<u64, bool>,
    test_count: usize,
    error: Option<Error>,
}

impl FileOracle<'_> {
    fn is_valid(&self, file: &ReducedFile) -> bool {
        let is_valid_function = |func: &Function| {
            let is_within = |limits| Violations::from_function(func, self.reducer.pipeline).is_within(limits);
            verify_function(func).iter().all(|error| self.input_errors.contains(&discriminant(&error.kind)))
                && self.violations.get(&func.name).is_none_or(is_within)
        };
        let functions = file.parse_functions(self.reducer.target);
        !functions.is_empty() && functions.iter().all(is_valid_function)
    }

    fn test_files(&mut self, files: &[ReducedFile]) -> Result<Vec<bool>> {
        let keys = files.iter().map(|file| FxBuildHasher.hash_one(file)).collect_vec();
        let new_files = keys
            .iter()
            .zip(files)
            .filter(|(key, file)| !self.results.contains_key(key) && self.is_valid(file))
            .collect_vec();
        let FileReducer { command, failure, .. } = self.reducer;
        let test_file = |&(&key, file): &(&u64, &ReducedFile)| {
            Ok((key, command.run_on_text(&file.format_text())?.failures.iter().any(|other| other == failure)))
        };
        self.results.extend(new_files.par_iter().map(test_file).collect::<Result<Vec<_>>>()?);
        self.test_count += new_files.len();
        let results = keys.iter().map(|key| self.results.get(key) == Some(&true)).collect_vec();
        let best_file = results.iter().position(|&is_interesting| is_interesting).map(|index| &files[index]);
        (self.reducer.report_progress)(self.test_count, best_file)?;
        Ok(results)
    }
}

impl Oracle<ReducedFile> for FileOracle<'_> {
    fn get_batch_size(&self) -> usize {
        rayon::current_num_threads()
    }

    fn test_candidates(&mut self, candidates: &[ReducedFile]) -> Option<Vec<bool>> {
        self.test_files(candidates).map_err(|error| self.error = Some(error)).ok()
    }
}

/// Tests versions of the function at `index` of `file`, and keeps `file` up to date.
struct FunctionOracle<'o, 'a> {
    oracle: &'o mut FileOracle<'a>,
    file: &'o mut ReducedFile,
    index: usize,
}

impl Oracle<Function> for FunctionOracle<'_, '_> {
    fn get_batch_size(&self) -> usize {
        self.oracle.get_batch_size()
    }

    fn test_candidates(&mut self, candidates: &[Function]) -> Option<Vec<bool>> {
        let files =
            candidates.iter().map(|func| self.file.with_document(self.index, format_document(func))).collect_vec();
        let results = self.oracle.test_candidates(&files)?;
        if let Some((file, _)) = files.into_iter().zip(&results).find(|(_, is_interesting)| **is_interesting) {
            *self.file = file;
        }
        Some(results)
    }
}

impl FileOracle<'_> {
    /// Like [`reduce_items`], for an `edit` that may return the file unchanged.
    fn reduce_text<Item>(
        &mut self,
        file: &mut ReducedFile,
        items: &[Item],
        edit: impl Fn(&ReducedFile, &[Item]) -> ReducedFile,
    ) -> Option<()> {
        reduce_items(file, items, |file, range| Some(edit(file, range)).filter(|edited| edited != file), self)
    }

    fn remove_functions(&mut self, file: &mut ReducedFile) -> Option<()> {
        self.reduce_text(file, &file.documents.clone(), |file, removed| {
            let removed: FxHashSet<&String> = removed.iter().collect();
            let documents = file.documents.iter().filter(|document| !removed.contains(document)).cloned().collect();
            ReducedFile { module: file.module.clone(), documents }
        })
    }

    /// Removes the module, or else the bodies of its functions, or else only what the machine functions do not need.
    fn reduce_module(&mut self, file: &mut ReducedFile) -> Option<()> {
        if file.module.is_empty() {
            return Some(());
        }
        let names = file.parse_functions(self.reducer.target).into_iter().map(|func| func.name.clone()).collect_vec();
        let documents = file.documents.iter().map(|document| ir_module::remove_ir_references(document)).collect_vec();
        let create_file = |documents: &Vec<String>, keeps_bodies| ReducedFile {
            module: ir_module::remove_unused_entities(&file.module, documents, &names, keeps_bodies),
            documents: documents.clone(),
        };
        let without_module = ReducedFile { module: String::new(), documents: documents.clone() };
        for candidate in [without_module, create_file(&documents, false), create_file(&file.documents, true)] {
            if candidate == *file || self.test_candidates(std::slice::from_ref(&candidate))?[0] {
                *file = candidate;
                break;
            }
        }
        Some(())
    }

    fn remove_attributes(&mut self, file: &mut ReducedFile) -> Option<()> {
        self.reduce_text(file, &ir_module::list_attributes(&file.module), |file, attributes| ReducedFile {
            module: ir_module::remove_attributes(&file.module, attributes),
            documents: file.documents.clone(),
        })
    }

    fn remove_header_fields(&mut self, file: &mut ReducedFile) -> Option<()> {
        for (index, indentation) in (0..file.documents.len()).cartesian_product([0, 2, 4]) {
            self.reduce_text(file, &list_header_keys(&file.documents[index], indentation), |file, keys| {
                let document =
                    keys.iter().fold(file.documents[index].clone(), |text, key| remove_yaml_field(&text, key));
                file.with_document(index, document)
            })?;
        }
        Some(())
    }

    /// Calls `reduce` on each function until that changes nothing.
    fn reduce_functions(
        &mut self,
        file: &mut ReducedFile,
        reduce: impl Fn(&mut Function, &mut dyn Oracle<Function>) -> Option<()>,
    ) -> Option<()> {
        for (index, mut func) in file.parse_functions(self.reducer.target).into_iter().enumerate() {
            let mut revision = None;
            while revision.replace(func.revision()) != Some(func.revision()) {
                reduce(&mut func, &mut FunctionOracle { oracle: self, file, index })?;
            }
        }
        Some(())
    }

    fn reduce_file(&mut self, file: &mut ReducedFile) -> Option<()> {
        let may_use_undef = self.violations.is_empty();
        loop {
            self.remove_functions(file)?;
            self.reduce_module(file)?;
            self.reduce_functions(file, |func, oracle| reduce_code(func, may_use_undef, oracle))?;
            self.reduce_module(file)?;
            let count_instrs = |oracle: &Self, file: &ReducedFile| {
                file.parse_functions(oracle.reducer.target).iter().map(Function::count_instrs).sum::<usize>()
            };
            let instr_count = count_instrs(self, file);
            self.reduce_functions(file, reduce_details)?;
            self.remove_attributes(file)?;
            self.remove_header_fields(file)?;
            if count_instrs(self, file) == instr_count {
                return Some(());
            }
        }
    }
}

impl FileReducer<'_> {
    /// Reduces `file`, which must have the failure. Each improvement goes to `report_progress`.
    pub fn reduce_file(self, mut file: ReducedFile) -> Result<()> {
        let functions = file.parse_functions(self.target);
        let input_errors = functions.iter().flat_map(verify_function).map(|error| discriminant(&error.kind)).collect();
        let mismatching_functions = functions.iter().filter(|_| self.failure.contains("semantic mismatch"));
        let violations = mismatching_functions
            .map(|func| (func.name.clone(), Violations::from_function(func, self.pipeline)))
            .collect();
        let mut oracle = FileOracle {
            reducer: self,
            input_errors,
            violations,
            results: FxHashMap::default(),
            test_count: 0,
            error: None,
        };
        oracle.reduce_file(&mut file);
        oracle.error.map_or(Ok(()), Err)
    }
}
