//! Standard Webhooks signatures, version `v1`.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sennight_rules::Random;

const SECRET_PREFIX: &str = "whsec_";

pub fn new_secret(random: &Random) -> String {
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(random.bytes::<32>()))
}

/// The bytes of a `whsec_…` secret.
pub fn secret_bytes(secret: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret.strip_prefix(SECRET_PREFIX)?).ok().filter(|bytes| !bytes.is_empty())
}

/// The `webhook-signature` header: one signature for each secret.
pub fn sign<'a>(secrets: impl IntoIterator<Item = &'a str>, id: &str, epoch_s: i64, body: &str) -> String {
    let with_secret = |secret: Vec<u8>| {
        let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, &secret));
        context.update(format!("{id}.{epoch_s}.").as_bytes());
        context.update(body.as_bytes());
        format!("v1,{}", BASE64_STANDARD.encode(context.sign()))
    };
    secrets.into_iter().filter_map(secret_bytes).map(with_secret).collect::<Vec<_>>().join(" ")
}
