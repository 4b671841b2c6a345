//! Reading input files, with diagnostics for unsupported encodings.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use memmap2::MmapOptions;

/// Returns the name of the input `path` in diagnostics.
pub fn format_input_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a UTF-8 file, or `stdin` for `-`.
pub fn read_text(path: &Path, stdin: &mut dyn Read) -> Result<String> {
    let bytes = read_bytes(path, stdin)?;
    reject_utf16(path, &bytes)?;
    decode_utf8(path, bytes)
}

/// Below this size, mapping a file costs more than copying it.
const MIN_MAPPED_BYTES: u64 = 1 << 19;

/// UTF-8 text that is owned, or mapped from a file.
pub struct FileText(Box<dyn AsRef<[u8]> + Send + Sync>);

impl From<String> for FileText {
    fn from(text: String) -> FileText {
        FileText(Box::new(text))
    }
}

impl Deref for FileText {
    type Target = str;

    fn deref(&self) -> &str {
        // SAFETY: both constructors validate the bytes.
        unsafe { str::from_utf8_unchecked((*self.0).as_ref()) }
    }
}

/// Like [`read_text`], but maps a large file, as llc does. That file must not be modified while the result is in use.
pub fn map_text(path: &Path, stdin: &mut dyn Read) -> Result<FileText> {
    let is_large =
        path != Path::new("-") && fs::metadata(path).is_ok_and(|metadata| metadata.len() >= MIN_MAPPED_BYTES);
    // SAFETY: see above. A command replaces its own input only after its last use of the text.
    let map_file = || unsafe { MmapOptions::new().populate().map(&File::open(path)?) };
    match is_large.then(map_file) {
        Some(Ok(bytes)) if str::from_utf8(&bytes).is_ok() => {
            reject_utf16(path, &bytes).map(|()| FileText(Box::new(bytes)))
        }
        _ => Ok(read_text(path, stdin)?.into()),
    }
}

/// Converts `bytes`, the contents of `path`, to a string. The error names the line of the first invalid byte.
pub fn decode_utf8(path: &Path, bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let (bytes, offset) = (error.as_bytes(), error.utf8_error().valid_up_to());
        let cause = if bytes.contains(&0) {
            "this is a binary file, not text"
        } else {
            "if the file is in Latin-1 or Windows-1252, save it as UTF-8"
        };
        let line = get_line_number(bytes, offset);
        anyhow!("{}:{line}: the byte {:#04x} is not valid UTF-8; {cause}", format_input_name(path), bytes[offset])
    })
}

/// Reads a file as bytes, or `stdin` for `-`.
pub fn read_bytes(path: &Path, stdin: &mut dyn Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == Path::new("-") { stdin.read_to_end(&mut bytes).map(|_| bytes) } else { fs::read(path) }
        .with_context(|| format!("cannot read {}", format_input_name(path)))
}

/// Fails if `bytes`, the contents of `path`, are UTF-16 text. ASCII in UTF-16 is also valid UTF-8, so decoding does
/// not detect it.
pub fn reject_utf16(path: &Path, bytes: &[u8]) -> Result<()> {
    let has_byte_order_mark = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 0, 0xfe, 0xff, ..]);
    let Some(offset) = has_byte_order_mark.then_some(0).or_else(|| find_utf16_ascii(bytes)) else { return Ok(()) };
    bail!(
        "{}:{}: the text is UTF-16 or UTF-32, which Windows PowerShell's `>` writes; save it as UTF-8",
        format_input_name(path),
        get_line_number(bytes, offset)
    )
}

/// Returns the number of the line that contains `offset`.
fn get_line_number(bytes: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &bytes[..offset]).count()
}

/// Returns the offset of the first run of ASCII characters in UTF-16 or UTF-32, in either byte order. A file that is
/// shorter than such a run must consist of those characters.
fn find_utf16_ascii(bytes: &[u8]) -> Option<usize> {
    const RUN_UNITS: usize = 4;
    let is_text = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let is_run_at = |start: usize| {
        [(2, 0), (2, 1), (4, 0), (4, 3)].into_iter().any(|(unit_size, low_byte)| {
            let mut run = bytes[start..].iter().take(RUN_UNITS * unit_size).enumerate();
            bytes.len() - start >= if start == 0 { unit_size } else { RUN_UNITS * unit_size }
                && run.all(|(index, &byte)| if index % unit_size == low_byte { is_text(byte) } else { byte == 0 })
        })
    };
    memchr::memchr_iter(0, bytes).flat_map(|zero| [zero.saturating_sub(1), zero]).find(|&start| is_run_at(start))
}
