//! Policies and tokens, and what the holder of a secret may do.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use acl::Rules;
use base64::prelude::{BASE64_STANDARD, Engine};
use model::{Index, Stamps, Timestamp, TokenId};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

/// The policy of requests that have no token.
pub(crate) const ANONYMOUS: &str = "anonymous";

/// The settings of an agent on which access control is on.
#[derive(Clone)]
pub struct AccessControl {
    /// Of the tokens that expire.
    pub token_lifetimes: RangeInclusive<Duration>,
    /// Whoever can write this may bootstrap again.
    pub reset_file: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AccessRecord {
    Policy(Policy),
    Token(Token),
    /// Its `create_index` is the number that permits another bootstrap.
    Bootstrap(Stamps),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AccessKey {
    Policy(String),
    Token(TokenId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub name: String,
    pub description: String,
    /// As it was written.
    pub text: String,
    pub stamps: Stamps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Token {
    pub id: TokenId,
    pub digest: Digest,
    pub name: String,
    pub standing: Standing,
    /// Only shown: there is one region.
    pub is_global: bool,
    pub expires: Option<Timestamp>,
    /// What `expires` was worked out from, if it was.
    pub lifetime: Option<Duration>,
    pub stamps: Stamps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    Management,
    /// With the names of its policies, which need not exist.
    Client(Vec<String>),
}

/// All that is kept of a secret. Secrets are random, so a slow or salted hash would add nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Digest(String);

impl Digest {
    pub(crate) fn of(secret: &[u8]) -> Self {
        Self(BASE64_STANDARD.encode(digest(&SHA256, secret)))
    }
}

impl AccessKey {
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Policy(name) => format!("acl/policy/{name}"),
            Self::Token(id) => format!("acl/token/{id}"),
        }
    }
}

impl AccessRecord {
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Policy(policy) => AccessKey::Policy(policy.name.clone()).text(),
            Self::Token(token) => AccessKey::Token(token.id).text(),
            Self::Bootstrap(_) => "acl/bootstrap".to_owned(),
        }
    }

    pub(crate) fn stamps(&mut self) -> &mut Stamps {
        match self {
            Self::Policy(Policy { stamps, .. })
            | Self::Token(Token { stamps, .. })
            | Self::Bootstrap(stamps) => stamps,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Access {
    pub policies: BTreeMap<String, Policy>,
    pub tokens: BTreeMap<TokenId, Token>,
    /// The index of the last bootstrap.
    pub bootstrapped: Option<Index>,
    /// Of each policy that this release can read.
    rules: BTreeMap<String, Rules>,
    by_digest: BTreeMap<Digest, TokenId>,
}

pub(crate) struct Caller {
    /// `None` is the anonymous caller.
    pub token: Option<Token>,
    /// `None` permits everything.
    pub limits: Option<Rules>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Stranger {
    #[error("the request has no token; set NOMAD_TOKEN, or send the header X-Nomad-Token")]
    NoToken,
    #[error("ACL token not found")]
    Unknown,
    #[error("ACL token expired")]
    Expired,
    /// Passing over it could pass over a `deny`.
    #[error("this release cannot read the policy {0:?}; apply it again")]
    Unreadable(String),
}

impl Access {
    pub(crate) fn put(&mut self, record: AccessRecord) {
        match record {
            AccessRecord::Policy(policy) => {
                match acl::read(&policy.name, &policy.text) {
                    Ok(read) => self.rules.insert(policy.name.clone(), read.rules),
                    Err(_) => self.rules.remove(&policy.name),
                };
                self.policies.insert(policy.name.clone(), policy);
            }
            AccessRecord::Token(token) => {
                self.by_digest.insert(token.digest.clone(), token.id);
                self.tokens.insert(token.id, token);
            }
            AccessRecord::Bootstrap(stamps) => self.bootstrapped = Some(stamps.create_index),
        }
    }

    pub(crate) fn delete(&mut self, key: &AccessKey) {
        match key {
            AccessKey::Policy(name) => {
                self.policies.remove(name);
                self.rules.remove(name);
            }
            AccessKey::Token(id) => {
                if let Some(token) = self.tokens.remove(id) {
                    self.by_digest.remove(&token.digest);
                }
            }
        }
    }

    pub(crate) fn token_of(&self, digest: &Digest) -> Option<&Token> {
        self.tokens.get(self.by_digest.get(digest)?)
    }

    pub(crate) fn identify(
        &self,
        digest: Option<&Digest>,
        now: Timestamp,
    ) -> Result<Caller, Stranger> {
        let Some(digest) = digest else {
            let (name, _) = self.policies.get_key_value(ANONYMOUS).ok_or(Stranger::NoToken)?;
            return Ok(Caller { token: None, limits: Some(self.merged([name])?) });
        };
        let token = self.token_of(digest).ok_or(Stranger::Unknown)?;
        if token.expires.is_some_and(|end| end <= now) {
            return Err(Stranger::Expired);
        }
        let limits = match &token.standing {
            Standing::Management => None,
            Standing::Client(names) => Some(self.merged(names)?),
        };
        Ok(Caller { token: Some(token.clone()), limits })
    }

    fn merged<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<Rules, Stranger> {
        let mut all = Rules::default();
        for name in names.into_iter().filter(|name| self.policies.contains_key(*name)) {
            all.add(self.rules.get(name).ok_or_else(|| Stranger::Unreadable(name.clone()))?);
        }
        Ok(all)
    }
}

impl Caller {
    pub(crate) fn may(&self, test: impl FnOnce(&Rules) -> bool) -> bool {
        self.limits.as_ref().is_none_or(test)
    }

    pub(crate) fn may_read_policy(&self, name: &str) -> bool {
        match self.token.as_ref().map(|token| &token.standing) {
            Some(Standing::Management) => true,
            Some(Standing::Client(names)) => names.iter().any(|own| own == name),
            None => name == ANONYMOUS,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_policy_that_cannot_be_read_permits_nothing() {
        let mut access = Access::default();
        for (text, is_known) in [(r#"node { policy = "read" }"#, true), ("newer {}", false)] {
            let (name, description) = (ANONYMOUS.to_owned(), String::new());
            let policy = Policy { name, description, text: text.into(), stamps: Stamps::default() };
            access.put(AccessRecord::Policy(policy));
            let refusal = access.identify(None, Timestamp::UNIX_EPOCH).err();
            assert_eq!(refusal, (!is_known).then(|| Stranger::Unreadable(ANONYMOUS.into())));
        }
    }
}
