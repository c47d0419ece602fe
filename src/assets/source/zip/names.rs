//! Decodes the names of an archive's entries.

use std::io;

use encoding_rs::Encoding;
use zip::ZipArchive;

use super::storage::BufferedWindow;

/// The bit of an entry's flags that marks its name as UTF-8.
const UTF8_FLAG: u16 = 1 << 11;
/// Replaces a byte 0x5C that is half of a character. If the byte were decoded as a backslash, it would be taken for a
/// path separator.
const FULL_WIDTH_BACKSLASH: char = '\u{FF3C}';

/// Returns each entry's name, in the order of the entries.
///
/// A name is UTF-8, or else in the code page of the system that wrote it, which the archive does not
/// state. `code_page` is the one that the program has named. The format's default is code page 437.
pub(super) fn decode_names(
    archive: &ZipArchive<BufferedWindow>,
    code_page: Option<&'static Encoding>,
) -> io::Result<Vec<String>> {
    // macOS and Info-ZIP write UTF-8 without always marking it. But a name in a code page can be valid
    // UTF-8 by chance, so the program's code page applies to every unmarked name or to none.
    let is_all_utf8 = archive.file_names_raw().all(|name| str::from_utf8(name).is_ok());
    let code_page = code_page.filter(|_| !is_all_utf8);
    let separates_with_backslashes = archive.file_names_raw().any(has_certain_backslash);

    let mut names = Vec::with_capacity(archive.len());
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        let raw = entry.name_raw();
        let is_marked_utf8 = entry.flags().as_u16() & UTF8_FLAG != 0;
        let decoded = code_page
            .filter(|_| !is_marked_utf8)
            .and_then(|page| page.decode_without_bom_handling_and_without_replacement(raw))
            .or_else(|| str::from_utf8(raw).ok().map(Into::into));
        names.push(match decoded {
            Some(name) => name.into_owned(),
            None if separates_with_backslashes => entry.name()?.into_owned(),
            // Here each 0x5C follows a byte that is not ASCII, and is half of a character.
            None => entry.name()?.replace('\\', FULL_WIDTH_BACKSLASH.encode_utf8(&mut [0; 4])),
        });
    }
    Ok(names)
}

/// Returns whether the name has a byte that is a backslash whichever code page it is in. In Shift-JIS, GBK and Big5,
/// the byte 0x5C can also be the second half of a character, whose first half is never ASCII.
fn has_certain_backslash(name: &[u8]) -> bool {
    name.windows(2).any(|pair| pair[0].is_ascii() && pair[1] == b'\\')
}
