//! The encodings that files and pipes may be in.

use std::io::Read;

/// UTF-8, from UTF-8 or from UTF-16 with a byte-order mark. Other bytes pass unchanged, so that they can be reported.
pub fn decoded(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}
