//! Decodes text files.

use std::{error, fmt};

use encoding_rs::{Encoding, UTF_8};

/// The error from [`decode_text`]: a file is not valid text.
///
/// ```
/// let error = ebbpool::assets::decode_text(b"caf\xE9").unwrap_err();
/// assert_eq!(error.to_string(), "the text is not valid UTF-8; save it as UTF-8");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextError {
    /// The encoding in which the bytes are invalid. `None` if they decode, but contain a NUL.
    encoding: Option<&'static str>,
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The mark is dropped, and CRLF becomes LF.
///
/// The built-in `String` loader calls this function. Use it in your own loaders for text formats.
///
/// ```
/// use ebbpool::assets::decode_text;
///
/// assert_eq!(decode_text(b"\xEF\xBB\xBFa\r\nb").unwrap(), "a\nb");
/// assert!(decode_text(b"caf\xE9").is_err());
/// ```
///
/// # Errors
/// If the bytes are not valid in that encoding, or the text contains a NUL. No other encoding is
/// detected, so UTF-16 with no mark is refused only if it fails one of these two checks.
pub fn decode_text(bytes: &[u8]) -> Result<String, TextError> {
    match UTF_8.decode(bytes) {
        (text, _, false) if text.contains('\0') => Err(TextError { encoding: None }),
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        (_, encoding, true) => Err(TextError { encoding: Some(Encoding::name(encoding)) }),
    }
}

impl fmt::Display for TextError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.encoding {
            Some(encoding) => {
                write!(formatter, "the text is not valid {encoding}; save it as UTF-8")
            }
            None => formatter.write_str(
                "the text contains a NUL, so it may be binary data, UTF-32, or UTF-16 with no \
                 byte-order mark; save it as UTF-8",
            ),
        }
    }
}

impl error::Error for TextError {}
