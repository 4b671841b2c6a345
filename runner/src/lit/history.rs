//! The failures and durations of earlier test runs, which are kept in the user's cache directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::result::{TestResult, Verdict};
use crate::files;

/// A test that passes in less time is not recorded, so that a run of such tests writes nothing.
const MIN_RECORDED_DURATION: Duration = Duration::from_millis(50);

/// For the absolute path of each test that was slow or failed: its duration in milliseconds, and whether it failed.
#[derive(Default)]
pub struct TestHistory(BTreeMap<String, (u64, bool)>);

fn locate_history_file() -> Result<PathBuf> {
    Ok(files::locate_cache_directory()?.join("test-history.json"))
}

fn get_key(test: &Path) -> String {
    test.canonicalize().unwrap_or_else(|_| test.to_owned()).to_string_lossy().into_owned()
}

impl TestHistory {
    /// Returns the stored history, which is empty if there is no valid file.
    pub fn read_file() -> TestHistory {
        let parse_file = || serde_json::from_slice(&fs::read(locate_history_file().ok()?).ok()?).ok();
        TestHistory(parse_file().unwrap_or_default())
    }

    pub fn has_failed(&self, test: &Path) -> bool {
        self.0.get(&get_key(test)).is_some_and(|&(_, has_failed)| has_failed)
    }

    /// Returns a key that increases with the expected duration of `test`: its recorded duration, and then its size.
    pub fn estimate_cost(&self, test: &Path) -> (u64, u64) {
        (
            self.0.get(&get_key(test)).map_or(0, |record| record.0),
            fs::metadata(test).map_or(0, |metadata| metadata.len()),
        )
    }

    /// Stores `results`, keeps the records of other runs, and removes those of deleted tests.
    pub fn record_results(&self, results: &[TestResult]) -> Result<()> {
        let get_change = |result: &TestResult| {
            let (key, has_failed) = (get_key(&result.path), matches!(result.verdict, Verdict::Failed(_)));
            let record = (has_failed || result.elapsed >= MIN_RECORDED_DURATION)
                .then_some((result.elapsed.as_millis() as u64, has_failed));
            let is_skipped = matches!(result.verdict, Verdict::Excluded(_) | Verdict::Unsupported(_));
            (!is_skipped && (record.is_some() || self.0.contains_key(&key))).then_some((key, record))
        };
        let changes: Vec<_> = results.iter().filter_map(get_change).collect();
        if changes.is_empty() {
            return Ok(());
        }
        let path = locate_history_file()?;
        fs::create_dir_all(files::locate_cache_directory()?)?;
        File::options().append(true).create(true).open(&path)?;
        let (_lock, TestHistory(mut records)) = (files::lock_file(&path)?, TestHistory::read_file());
        for (key, record) in changes {
            records.remove(&key);
            records.extend(record.map(|record| (key, record)));
        }
        records.retain(|test, _| Path::new(test).is_file());
        let contents = serde_json::to_vec(&records)?;
        files::replace_contents(&path, |file| file.write_all(&contents))
    }
}
