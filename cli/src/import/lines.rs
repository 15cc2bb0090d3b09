//! Lines of text, with one kind of ending and a bounded length.

use std::io::{self, BufRead, Read};

/// Many times the largest payload. It keeps a stray quote from pulling the whole file into memory.
pub const MAX_ROW_BYTES: u64 = 1024 * 1024;
pub const NOT_UTF8: &str = "this is not UTF-8; save the file as \"CSV UTF-8\", or convert it with iconv";

/// Reads the next line, of at most [`MAX_ROW_BYTES`]. `None` at the end, and `false` for a line that was longer.
pub fn read_line(text: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<Option<bool>> {
    line.clear();
    let fits = text.take(MAX_ROW_BYTES).read_until(b'\n', line)? < MAX_ROW_BYTES as usize || line.ends_with(b"\n");
    if !fits {
        text.skip_until(b'\n')?;
    }
    Ok((!line.is_empty()).then_some(fits))
}

/// Turns CRLF and CR into LF. The `csv` crate reads all three, but its line numbers are right only for LF.
pub struct UnixLines<R> {
    bytes: R,
    after_return: bool,
}

impl<R> UnixLines<R> {
    pub fn new(bytes: R) -> Self {
        Self { bytes, after_return: false }
    }
}

impl<R: Read> Read for UnixLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (read, mut kept) = (self.bytes.read(buffer)?, 0);
            for index in 0..read {
                let byte = buffer[index];
                if byte != b'\n' || !self.after_return {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.after_return = byte == b'\r';
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
