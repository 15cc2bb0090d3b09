//! Hashes that stay the same across releases, because rows and tickets hold them.

use aws_lc_rs::digest::{Context, SHA256};

/// The first `N` bytes of the SHA-256 of `parts`, each prefixed by its length so that no two lists collide.
pub fn digest<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    let full = context.finish();
    std::array::from_fn(|index| full.as_ref()[index])
}
