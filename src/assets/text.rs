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
    /// `None` for wide text with no mark.
    encoding: Option<&'static str>,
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
/// If the bytes are not valid in that encoding, or are UTF-16 with no mark, or UTF-32.
pub fn decode_text(bytes: &[u8]) -> Result<String, TextError> {
    match UTF_8.decode(bytes) {
        (text, _, false) if looks_wide(text.as_bytes()) => Err(TextError { encoding: None }),
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        (_, encoding, true) => Err(TextError { encoding: Some(Encoding::name(encoding)) }),
    }
}

/// In wide text of most alphabets, every other byte is a control character that text has no use for.
/// Those of other scripts are rarely valid UTF-8 at all.
fn looks_wide(text: &[u8]) -> bool {
    let is_stray = |byte: &&u8| matches!(byte, 0x00..=0x08 | 0x0E..=0x1A);
    let strays = |first: usize| text[first..].iter().step_by(2).filter(is_stray).count();
    text.len() >= 2
        && text.iter().any(|byte| is_stray(&byte))
        && strays(0).max(strays(1)) * 8 > text.len() * 3
}

impl fmt::Display for TextError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.encoding {
            Some(encoding) => {
                write!(formatter, "the text is not valid {encoding}; save it as UTF-8")
            }
            None => formatter.write_str(
                "the text looks like UTF-16 with no byte-order mark, or UTF-32; save it as UTF-8",
            ),
        }
    }
}

impl error::Error for TextError {}
