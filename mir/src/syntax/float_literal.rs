//! The text of floating-point constants.

use std::fmt::Write;

use rustc_apfloat::{Float, Round, Status, StatusAnd, ieee};

use crate::FloatKind;

/// Evaluates `$body` with `$format` as the `rustc_apfloat` type of `$kind`.
macro_rules! with_format {
    ($kind:expr, $format:ident => $body:expr) => {
        with_format!($kind, $format => $body; Half => Half, Bfloat => BFloat, Float => Single, Double => Double)
    };
    ($kind:expr, $format:ident => $body:expr; $($variant:ident => $type:ident),+) => {
        match $kind {$(
            FloatKind::$variant => {
                type $format = ieee::$type;
                $body
            }
        )+}
    };
}

/// Parses a literal that is a double with an exact value in `kind`, in decimal or hexadecimal, or the bits of a 16-bit
/// format. Every release accepts these.
pub(super) fn parse_exact_literal(kind: FloatKind, text: &str) -> Option<u64> {
    let parse_hexadecimal = |prefix| u64::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    let native_bits = match kind {
        FloatKind::Half => parse_hexadecimal("0xH"),
        FloatKind::Bfloat => parse_hexadecimal("0xR"),
        _ => None,
    };
    let parse_decimal = || text.parse().ok().filter(|_| text.contains('.')).map(f64::to_bits);
    native_bits
        .filter(|&bits| bits <= 0xffff)
        .or_else(|| kind.narrow_double_exactly(parse_hexadecimal("0x").or_else(parse_decimal)?))
}

/// Appends the literal that [`parse_exact_literal`] reads.
pub(super) fn print_exact_literal(kind: FloatKind, bits: u64, out: &mut String) {
    let _ = match kind {
        FloatKind::Half => write!(out, "0xH{bits:04X}"),
        FloatKind::Bfloat => write!(out, "0xR{bits:04X}"),
        FloatKind::Float | FloatKind::Double => {
            // llc prints six significant digits and a trailing zero if they round-trip, and hexadecimal otherwise.
            let double = kind.to_double_bits(bits);
            let decimal = format!("{:.5e}", f64::from_bits(double));
            let exact_decimal =
                decimal.parse().ok().filter(|value: &f64| value.to_bits() == double).and(decimal.split_once('e'));
            match exact_decimal.and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
                Some((digits, exponent)) => write!(out, "{digits}0e{exponent:+03}"),
                None => write!(out, "0x{double:X}"),
            }
        }
    };
}

/// Parses `f0xBITS`, a named infinity or NaN, or a decimal that is rounded to `kind` without overflow or underflow to 0.
pub(super) fn parse_native_literal(kind: FloatKind, text: &str) -> Option<u64> {
    let parse_hexadecimal = |digits: &str| u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    if let Some(digits) = text.strip_prefix("f0x") {
        return parse_hexadecimal(digits).filter(|_| 4 * digits.len() == kind.get_bit_width() as usize);
    }
    let (sign, infinity, quiet) = get_special_bits(kind);
    let parse_payload = |name: &str| {
        let digits = text.get(1..)?.strip_prefix(name)?.strip_suffix(')')?;
        parse_hexadecimal(digits).filter(|&payload| payload < quiet)
    };
    let magnitude = match text.strip_prefix(['+', '-']) {
        Some("inf") => infinity,
        Some("qnan") => infinity | quiet,
        Some(_) if let Some(payload) = parse_payload("nan(0x") => infinity | quiet | payload,
        Some(_) if let Some(payload @ 1..) = parse_payload("snan(0x") => infinity | payload,
        _ => return parse_decimal(kind, text),
    };
    Some(magnitude | if text.starts_with('-') { sign } else { 0 })
}

/// Returns the sign bit of `kind`, the bits of its positive infinity, and the bit that makes a NaN quiet.
fn get_special_bits(kind: FloatKind) -> (u64, u64, u64) {
    let (exponent_bits, fraction_bits) = kind.get_field_widths();
    (1 << (exponent_bits + fraction_bits), ((1 << exponent_bits) - 1) << fraction_bits, 1 << (fraction_bits - 1))
}

fn parse_decimal(kind: FloatKind, text: &str) -> Option<u64> {
    (text.contains('.') && text.parse::<f64>().is_ok()).then_some(())?;
    with_format!(kind, Format => {
        let StatusAnd { status, value } = Format::from_str_r(text, Round::NearestTiesToEven).ok()?;
        let is_out_of_range = status.contains(Status::OVERFLOW) || status.contains(Status::UNDERFLOW) && value.is_zero();
        (!is_out_of_range).then(|| value.to_bits() as u64)
    })
}

/// Appends the literal that [`parse_native_literal`] reads. Without `uses_names`, an infinity or NaN is hexadecimal.
pub(super) fn print_native_literal(kind: FloatKind, bits: u64, uses_names: bool, out: &mut String) {
    let (sign_bit, infinity, quiet) = get_special_bits(kind);
    let (sign, payload) = (if bits & sign_bit == 0 { '+' } else { '-' }, bits & (quiet - 1));
    // These arguments select LLVM's format: six significant digits, and always an exponent.
    let decimal = with_format!(kind, Format => format!("{:#1$.6}", Format::from_bits(bits.into()), 0));
    let _ = match (uses_names && bits & infinity == infinity, bits & quiet != 0, payload) {
        (true, false, 0) => write!(out, "{sign}inf"),
        (true, false, _) => write!(out, "{sign}snan(0x{payload:X})"),
        (true, true, 0) => write!(out, "{sign}qnan"),
        (true, true, _) => write!(out, "{sign}nan(0x{payload:X})"),
        _ if parse_decimal(kind, &decimal) == Some(bits) => out.write_str(&decimal),
        _ => write!(out, "f0x{bits:0width$X}", width = kind.get_bit_width() as usize / 4),
    };
}
