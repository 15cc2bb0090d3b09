//! `If-Match` and `If-None-Match`.

/// The value of an `If-Match` or `If-None-Match`.
#[derive(Clone, Debug, PartialEq)]
pub enum Versions {
    Any,
    Listed(Vec<u32>),
}

impl Versions {
    /// Reads `*`, or versions that are bare, quoted or weak. A tag that is no version matches nothing.
    pub fn parse(text: &str) -> Self {
        if text.trim() == "*" {
            return Self::Any;
        }
        let version = |tag: &str| tag.trim().trim_start_matches("W/").trim_matches('"').parse().ok();
        Self::Listed(text.split(',').filter_map(version).collect())
    }

    pub fn matches(&self, version: Option<u32>) -> bool {
        version.is_some_and(|version| match self {
            Self::Any => true,
            Self::Listed(versions) => versions.contains(&version),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Preconditions {
    pub if_match: Option<Versions>,
    pub if_none_match: Option<Versions>,
}

impl Preconditions {
    pub fn check_version(&self, version: Option<u32>) -> Result<(), &'static str> {
        if self.if_match.as_ref().is_some_and(|wanted| !wanted.matches(version)) {
            return Err("If-Match: that is not the current version; read it again and repeat the change");
        }
        if self.if_none_match.as_ref().is_some_and(|unwanted| unwanted.matches(version)) {
            return Err("If-None-Match: it exists already");
        }
        Ok(())
    }
}
