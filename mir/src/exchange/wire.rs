//! The primitives of a message: LEB128 integers, and strings that start with their length.

use std::borrow::Cow;
use std::fmt;

/// A message that is malformed, or that names something that the target tables lack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExchangeError(pub Box<str>);

impl fmt::Display for ExchangeError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for ExchangeError {}

pub(super) type Result<T> = std::result::Result<T, ExchangeError>;

#[cold]
pub(super) fn report_malformed(field: &str) -> ExchangeError {
    ExchangeError(format!("malformed message: invalid {field}").into())
}

/// Builds a message.
#[derive(Default)]
pub struct Writer {
    /// The bytes written so far.
    pub bytes: Vec<u8>,
}

impl Writer {
    /// Appends `value`. A signed value is written as its two's complement.
    #[inline]
    pub fn write_integer(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }

    /// Appends a length or an index.
    #[inline]
    pub fn write_size(&mut self, value: usize) {
        self.write_integer(value as u64);
    }

    /// Appends `text`.
    pub fn write_string(&mut self, text: &str) {
        self.write_size(text.len());
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// Appends the index of `value`, which must be in `table`.
    pub fn write_tag<T: PartialEq>(&mut self, table: &[T], value: T) {
        self.write_size(table.iter().position(|entry| *entry == value).expect("`table` has every value"));
    }
}

/// Reads the fields of a message in order.
pub struct Reader<'m> {
    rest: &'m [u8],
}

impl<'m> Reader<'m> {
    /// Creates a reader at the start of `message`.
    pub fn new(message: &'m [u8]) -> Reader<'m> {
        Reader { rest: message }
    }

    /// Reads an integer. Fails if it does not fit in `T`.
    #[inline]
    pub fn read_integer<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let value = match *self.rest {
            [byte @ ..0x80, ref rest @ ..] => {
                self.rest = rest;
                Some(byte.into())
            }
            _ => self.read_long_integer(),
        };
        value.and_then(|value| T::try_from(value).ok()).ok_or_else(|| report_malformed("integer"))
    }

    fn read_long_integer(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.rest.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// Returns the number of bytes that have not been read.
    pub(super) fn count_remaining_bytes(&self) -> usize {
        self.rest.len()
    }

    /// Reads the two's complement of a signed integer.
    #[inline]
    pub fn read_signed(&mut self) -> Result<i64> {
        self.read_integer().map(u64::cast_signed)
    }

    /// Reads an integer, and returns true if it is not 0.
    #[inline]
    pub fn read_bool(&mut self) -> Result<bool> {
        Ok(self.read_integer::<u8>()? != 0)
    }

    /// Reads a string. Invalid UTF-8 is replaced; the plugin escapes every string that identifies something.
    #[inline]
    pub fn read_string(&mut self) -> Result<Cow<'m, str>> {
        let length: usize = self.read_integer()?;
        let bytes = self.rest.split_off(..length).ok_or_else(|| report_malformed("string"))?;
        Ok(String::from_utf8_lossy(bytes))
    }

    /// Reads an index into `table`, and returns that element.
    #[inline]
    pub fn read_tag<T: Copy>(&mut self, table: &[T]) -> Result<T> {
        table.get(self.read_integer::<usize>()?).copied().ok_or_else(|| report_malformed("index"))
    }

    /// Reads a count and then that many items.
    pub fn read_list<T>(&mut self, mut read_item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.read_integer::<usize>()?).map(|_| read_item(self)).collect()
    }
}
