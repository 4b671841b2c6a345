//! The LLVM IR that `compile` reads.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use memchr::memmem;
use mir::target::{Cpu, Release, Triple};

use crate::input::TargetFlags;
use crate::{Session, files};

const TRIPLE_KEY: [&[u8]; 3] = [b"target", b"triple", b"="];

/// The names that follow the sign of an infinity or a NaN.
const FLOAT_NAMES: [&[u8]; 4] = [b"inf", b"qnan", b"nan", b"snan"];

/// A module of LLVM IR, as text or bitcode.
pub struct IrInput<'a> {
    /// The name in diagnostics.
    pub name: String,
    pub bytes: Vec<u8>,
    /// The file from which llc can read it again, so that llc's messages name that file.
    path: Option<&'a Path>,
}

impl<'a> IrInput<'a> {
    /// Reads the file at `path`, or standard input for `-`.
    pub fn read_file(path: &'a Path, session: &mut Session) -> Result<IrInput<'a>> {
        ensure!(
            path.extension().is_none_or(|extension| extension != "mir"),
            "{} is MIR, not LLVM IR; 'runner -passes=...' runs passes on MIR",
            files::format_input_name(path)
        );
        let mut bytes = files::read_bytes(path, session.stdin)?;
        // llc rejects a byte order mark.
        let has_byte_order_mark = bytes.starts_with("\u{feff}".as_bytes());
        bytes.drain(..if has_byte_order_mark { 3 } else { 0 });
        let is_readable_again = path != Path::new("-") && path.is_file() && !has_byte_order_mark;
        let ir = IrInput { name: files::format_input_name(path), bytes, path: is_readable_again.then_some(path) };
        if !ir.is_bitcode() {
            files::reject_utf16(path, &ir.bytes)?;
        }
        Ok(ir)
    }

    fn is_bitcode(&self) -> bool {
        self.bytes.starts_with(b"BC\xC0\xDE") || self.bytes.starts_with(b"\xDE\xC0\x17\x0B")
    }

    /// Returns the module's text, which is empty for bitcode.
    fn get_text(&self) -> &[u8] {
        if self.is_bitcode() { &[] } else { &self.bytes }
    }

    /// Returns true if the text has a `"denormal-fp-math"` attribute that `release` ignores.
    pub fn has_ignored_denormal_attribute(&self, release: Release) -> bool {
        release.has_denormal_fpenv()
            && iter_tokens(self.get_text()).any(|token| token.starts_with(b"\"denormal-fp-math"))
    }

    /// Returns the triple of a textual module, which is empty if it has none, or `None` for bitcode.
    fn find_textual_triple(&self) -> Option<&str> {
        let find_triple = || {
            let mut windows = iter_tokens(&self.bytes).tuple_windows();
            let (.., string) = windows.find(|&(first, second, third, _)| [first, second, third] == TRIPLE_KEY)?;
            str::from_utf8(string.strip_prefix(b"\"")?.strip_suffix(b"\"")?).ok()
        };
        (!self.is_bitcode()).then(|| find_triple().unwrap_or(""))
    }

    /// Returns the oldest release that accepts the module, as far as that is known without parsing it.
    pub fn detect_release(&self) -> Release {
        let mut producer = parse_bitcode_producer(&self.bytes);
        let triple = self.find_textual_triple().and_then(|triple| triple.parse::<Triple>().ok()).unwrap_or_default();
        let (mut has_fpenv, mut has_native_literal, mut cpus) = (false, false, Vec::new());
        let windows = iter_tokens(self.get_text()).chain([&[][..]; 2]).tuple_windows();
        // A token before a colon is a label.
        for (first, second, third) in windows.filter(|&(_, second, _)| second != b":") {
            if first == b"!"
                && let Some((_, version)) = String::from_utf8_lossy(second).split_once("clang version ")
            {
                producer = version.split('.').next().map(str::to_owned);
            }
            has_fpenv |= first == b"denormal_fpenv";
            let signed_name = if first == b"+" { Some(second) } else { first.strip_prefix(b"-") };
            has_native_literal |=
                first.starts_with(b"f0x") || signed_name.is_some_and(|name| FLOAT_NAMES.contains(&name));
            if first == b"\"target-cpu\"" {
                cpus.extend(str::from_utf8(third).ok().and_then(|name| Cpu::from_name(name.trim_matches('"'))));
            }
        }
        let is_accepted = |&release: &Release| {
            triple.check_release(release).is_ok()
                && cpus.iter().all(|cpu| cpu.exists_in(release))
                && (!has_fpenv || release.has_denormal_fpenv())
                && (!has_native_literal || release.has_native_float_literals())
        };
        let oldest = producer.and_then(|version| version.parse().ok());
        Release::iter_all().filter(|&release| Some(release) >= oldest).find(is_accepted).unwrap_or_default()
    }

    /// Returns llc's flags for `target`, with a default triple if neither it nor the module has one.
    pub fn build_target_flags(&self, target: &TargetFlags) -> Result<Vec<String>> {
        let mut flags = target.to_arguments();
        match self.find_textual_triple().filter(|_| target.mtriple.is_none() && target.march.is_none()) {
            // Without a triple, llc would compile for the host.
            Some("") => flags.push("-mtriple=amdgcn-amd-amdhsa".to_owned()),
            Some(triple) => drop(triple.parse::<Triple>()?),
            None => {}
        }
        Ok(flags)
    }

    /// Returns the argument that makes llc read the module, and llc's standard input.
    pub fn get_llc_input(&self) -> (OsString, &[u8]) {
        match self.path {
            None => ("-".into(), &self.bytes),
            // llc would parse a name that starts with - or @ as an option.
            Some(path) if matches!(path.as_os_str().as_encoded_bytes().first(), Some(b'-' | b'@')) => {
                (Path::new(".").join(path).into(), &[])
            }
            Some(path) => (path.into(), &[]),
        }
    }
}

/// Iterates over the strings, words and punctuation characters of textual IR, and skips its comments.
fn iter_tokens(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let tokens = std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        let find_end = |start: usize, terminator: &[u8]| {
            memmem::find(&text[start..], terminator).map_or(text.len(), |index| start + index + terminator.len())
        };
        let length = match text {
            [] => return None,
            [b';', ..] => text.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(text.len()),
            [b'/', b'*', ..] => find_end(2, b"*/"),
            [b'"', ..] => find_end(1, b"\""),
            _ => {
                text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"%@!$._-".contains(byte)).count().max(1)
            }
        };
        text.split_off(..length)
    });
    tokens.filter(|token| !token.starts_with(b";") && !token.starts_with(b"/*"))
}

/// Returns the start of the LLVM version in the first record of `bitcode`, if that has 6-bit characters.
fn parse_bitcode_producer(bitcode: &[u8]) -> Option<String> {
    const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    // The magic number, the block's header and an abbreviation take 16 bytes. The length precedes the characters.
    let bits = u64::from_le_bytes(*bitcode.strip_prefix(b"BC\xC0\xDE")?.get(12..)?.first_chunk()?);
    let producer: String = (1..8).map(|index| char::from(CHARACTERS[(bits >> (6 * index) & 63) as usize])).collect();
    producer.strip_prefix("LLVM").map(str::to_owned)
}
