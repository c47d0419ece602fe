//! Text files, as editors really save them.

use std::{error, fmt};

use encoding_rs::{Encoding, UTF_8};

/// A file is not valid text. From [`decode_text`].
///
/// ```
/// let error = ebbpool::assets::decode_text(b"caf\xE9").unwrap_err();
/// assert_eq!(error.to_string(), "the text is not valid UTF-8; save it as UTF-8");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextError {
    encoding: &'static str,
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The mark is dropped, and CRLF becomes LF.
///
/// The built-in loader of `String` is this. Use it in your own loaders of text formats.
///
/// ```
/// use ebbpool::assets::decode_text;
///
/// assert_eq!(decode_text(b"\xEF\xBB\xBFa\r\nb").unwrap(), "a\nb");
/// assert!(decode_text(b"caf\xE9").is_err());
/// ```
///
/// # Errors
/// If the bytes are not valid in that encoding.
pub fn decode_text(bytes: &[u8]) -> Result<String, TextError> {
    match UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        (_, encoding, true) => Err(TextError { encoding: Encoding::name(encoding) }),
    }
}

impl fmt::Display for TextError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the text is not valid {}; save it as UTF-8", self.encoding)
    }
}

impl error::Error for TextError {}
