//! Reading, writing and locking files.

mod lock;
mod read;
mod write;

pub use lock::lock_file;
pub use read::{FileText, decode_utf8, format_input_name, map_text, read_bytes, read_text, reject_utf16};
pub use write::{is_input, reject_input_as_output, replace_contents};

/// Returns the directory for the files that the runner can regenerate. It need not exist.
pub fn locate_cache_directory() -> anyhow::Result<std::path::PathBuf> {
    let directory = anyhow::Context::context(dirs::cache_dir(), "there is no cache directory; set XDG_CACHE_HOME")?;
    Ok(directory.join("amdgpu-mir"))
}
