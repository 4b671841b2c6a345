//! Writing output files without losing their previous contents, links or owner.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;
use tempfile::NamedTempFile;

/// Linux's limit on the length of a chain of symbolic links.
const MAX_SYMLINKS: usize = 40;

/// Returns true if `output` is a regular file and is one of `inputs`, under any name. The input `-` is standard
/// input; the output `-` never matches.
pub fn is_input(output: &Path, inputs: &[impl AsRef<Path>]) -> bool {
    // Opening a FIFO would block.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok())?;
    let Some(target) = open(output).filter(|_| output != Path::new("-")) else { return false };
    let open_input = |path: &Path| if path == Path::new("-") { Handle::stdin().ok() } else { open(path) };
    inputs.iter().filter_map(|input| open_input(input.as_ref())).any(|input| input == target)
}

/// Fails if `output` is one of `inputs`.
pub fn reject_input_as_output(output: &Path, inputs: &[impl AsRef<Path>]) -> Result<()> {
    ensure!(!is_input(output, inputs), "{} is an input, and cannot also be an output", output.display());
    Ok(())
}

/// Sets the contents of the file at `path` to what `write_contents` writes. `write_contents` may be called twice.
///
/// Links, owner and permissions end up as if the file had been opened and overwritten, but a full disk or a file size
/// limit leaves the previous contents.
pub fn replace_contents(path: &Path, write_contents: impl Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write = || match resolve_destination(path)? {
        Destination::Descriptor(1) => write_contents(&mut io::stdout()).and_then(|()| io::stdout().flush()),
        Destination::Descriptor(2) => write_contents(&mut io::stderr()),
        Destination::Descriptor(_) => write_contents(&mut File::options().append(true).open(path)?),
        Destination::File(target) => replace_file(&target, &write_contents),
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

enum Destination {
    /// An open file descriptor of this process, such as `/dev/stdout`. Its file must not be truncated or replaced.
    Descriptor(u32),
    /// An absolute path that is not a symbolic link, and need not exist.
    File(PathBuf),
}

/// Follows symbolic links one at a time: `fs::canonicalize` fails on a dangling one, and resolves `/dev/fd/N` too far.
fn resolve_destination(path: &Path) -> io::Result<Destination> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_SYMLINKS {
        let Some((directory, name)) = path.parent().zip(path.file_name()) else { break };
        if let Some(descriptor) = name.to_str().and_then(|name| name.parse().ok())
            && fs::canonicalize("/dev/fd").ok() == Some(fs::canonicalize(directory)?)
        {
            return Ok(Destination::Descriptor(descriptor));
        }
        let Ok(target) = fs::read_link(&path) else { break };
        path = directory.join(target);
    }
    Ok(Destination::File(path))
}

fn replace_file(path: &Path, write_contents: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Opening the file checks its own write permission, which a rename ignores.
    let mut file = match File::options().write(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let mut temporary = create_sibling(path)?;
            write_contents(temporary.as_file_mut())?;
            return Ok(temporary.persist(path).map(drop)?);
        }
        opened => opened?,
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return write_contents(&mut file);
    }
    if let Some(mut temporary) = create_replacement(path, &metadata) {
        write_contents(temporary.as_file_mut())?;
        // The rename fails if `path` is a mount point, such as a file bind-mounted into a container.
        if temporary.persist(path).is_ok() {
            return Ok(());
        }
    }
    let mut contents = Vec::new();
    write_contents(&mut contents)?;
    overwrite_in_place(&mut file, metadata.len(), &contents)
}

fn create_sibling(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".runner-").make_in(path.parent().unwrap_or(path), |path| File::create_new(path))
}

/// Creates a temporary file with the owner and permissions in `metadata`, to be renamed to `path`. Returns `None` if
/// `path` has other hard links, its directory is read-only, or its owner cannot be set.
fn create_replacement(path: &Path, metadata: &Metadata) -> Option<NamedTempFile> {
    let temporary = create_sibling(path).ok()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        if metadata.nlink() > 1 {
            return None;
        }
        fchown(temporary.as_file(), Some(metadata.uid()), Some(metadata.gid())).ok()?;
    }
    temporary.as_file().set_permissions(metadata.permissions()).ok()?;
    Some(temporary)
}

/// Writes the last byte of `contents` first, then the other bytes beyond `old_length`, and then the start. A file size
/// limit or a full disk therefore fails the write before any previous byte is overwritten.
fn overwrite_in_place(file: &mut File, old_length: u64, contents: &[u8]) -> io::Result<()> {
    let last_index = contents.len().saturating_sub(1);
    let overlap_length = old_length.min(last_index as u64) as usize;
    for range in [last_index..contents.len(), overlap_length..last_index, 0..overlap_length] {
        file.seek(SeekFrom::Start(range.start as u64))?;
        file.write_all(&contents[range]).inspect_err(|_| _ = file.set_len(old_length))?;
    }
    file.set_len(contents.len() as u64)
}
