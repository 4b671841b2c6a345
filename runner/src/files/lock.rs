//! Advisory file locking.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use same_file::Handle;

/// Waits for an exclusive advisory lock on the file at `path`. Dropping the handle releases the lock.
pub fn lock_file(path: &Path) -> Result<Handle> {
    let acquire = || loop {
        // NFS grants an exclusive lock only on a descriptor that is open for writing.
        let file = File::options().read(true).write(true).open(path).or_else(|_| File::open(path))?;
        match file.lock() {
            Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
            _ => {}
        }
        // The previous lock owner may have renamed a new file to `path`.
        let handle = Handle::from_file(file)?;
        if handle == Handle::from_path(path)? {
            return Ok(handle);
        }
    };
    acquire().with_context(|| format!("cannot read {}", path.display()))
}
