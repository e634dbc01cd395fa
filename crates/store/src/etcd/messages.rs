//! The messages of etcd's v3 API that are used here, with only the fields that are.

use prost::Message;

/// A request, and the gRPC method that takes it.
pub(super) trait Call: Message {
    const METHOD: &str;
    type Answer: Message + Default;
}

macro_rules! calls {
    ($($request:ident => $method:literal, $answer:ty;)*) => {$(
        impl Call for $request {
            const METHOD: &str = concat!("/etcdserverpb.", $method);
            type Answer = $answer;
        }
    )*};
}

calls! {
    Range => "KV/Range", Found;
    Txn => "KV/Txn", Transacted;
    Compact => "KV/Compact", ();
    Grant => "Lease/LeaseGrant", Lease;
    KeepAlive => "Lease/LeaseKeepAlive", Lease;
    Revoke => "Lease/LeaseRevoke", ();
    Authenticate => "Auth/Authenticate", Token;
}

#[derive(Clone, Message)]
pub(super) struct Header {
    #[prost(int64, tag = "3")]
    pub revision: i64,
}

#[derive(Clone, Message)]
pub(super) struct Range {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub end: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub limit: i64,
    #[prost(int64, tag = "4")]
    pub revision: i64,
}

impl Range {
    pub(super) fn one(key: &str) -> Self {
        Self { key: key.into(), ..Self::default() }
    }

    pub(super) fn below(folder: &str) -> Self {
        Self { end: end_of(folder), ..Self::one(folder) }
    }
}

/// The first key after all that start with `folder`, which ends in `/`.
pub(super) fn end_of(folder: &str) -> Vec<u8> {
    format!("{}0", folder.strip_suffix('/').unwrap_or(folder)).into()
}

#[derive(Message)]
pub(super) struct Found {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(message, repeated, tag = "2")]
    pub entries: Vec<Entry>,
    #[prost(bool, tag = "3")]
    pub more: bool,
}

#[derive(Message)]
pub(super) struct Entry {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(int64, tag = "2")]
    pub created: i64,
    #[prost(bytes, tag = "5")]
    pub value: Vec<u8>,
    #[prost(int64, tag = "6")]
    pub lease: i64,
}

#[derive(Clone, Message)]
pub(super) struct Put {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub value: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub lease: i64,
}

/// Exactly one is set.
#[derive(Clone, Message)]
pub(super) struct Step {
    #[prost(message, tag = "1")]
    range: Option<Range>,
    #[prost(message, tag = "2")]
    put: Option<Put>,
    /// A request to delete has a range's first two fields.
    #[prost(message, tag = "3")]
    delete: Option<Range>,
}

impl Step {
    pub(super) fn get(key: &str) -> Self {
        Self { range: Some(Range::one(key)), ..Self::default() }
    }

    pub(super) fn put(key: &str, value: &str, lease: i64) -> Self {
        Self { put: Some(Put { key: key.into(), value: value.into(), lease }), ..Self::default() }
    }

    pub(super) fn delete(key: impl Into<Vec<u8>>, end: impl Into<Vec<u8>>) -> Self {
        let range = Range { key: key.into(), end: end.into(), ..Range::default() };
        Self { delete: Some(range), ..Self::default() }
    }
}

/// A test for equality.
#[derive(Clone, Message)]
pub(super) struct Compare {
    #[prost(int32, tag = "2")]
    target: i32,
    #[prost(bytes, tag = "3")]
    key: Vec<u8>,
    #[prost(int64, optional, tag = "5")]
    created: Option<i64>,
    #[prost(bytes, optional, tag = "7")]
    value: Option<Vec<u8>>,
}

impl Compare {
    /// A key that is not there was created at revision 0.
    pub(super) fn created_at(key: &str, revision: i64) -> Self {
        Self { target: 1, key: key.into(), created: Some(revision), value: None }
    }

    pub(super) fn holds(key: &str, value: impl Into<Vec<u8>>) -> Self {
        Self { target: 3, key: key.into(), created: None, value: Some(value.into()) }
    }
}

#[derive(Message)]
pub(super) struct Txn {
    #[prost(message, repeated, tag = "1")]
    pub when: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub then: Vec<Step>,
    #[prost(message, repeated, tag = "3")]
    pub otherwise: Vec<Step>,
}

#[derive(Message)]
pub(super) struct Transacted {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    results: Vec<StepResult>,
}

impl Transacted {
    /// What the `get` in this place found.
    pub(super) fn entry(&self, place: usize) -> Option<&Entry> {
        self.results.get(place)?.range.as_ref()?.entries.first()
    }
}

#[derive(Message)]
struct StepResult {
    #[prost(message, tag = "1")]
    range: Option<Found>,
}

#[derive(Message)]
pub(super) struct Compact {
    #[prost(int64, tag = "1")]
    pub revision: i64,
}

#[derive(Message)]
pub(super) struct Grant {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

#[derive(Message)]
pub(super) struct KeepAlive {
    #[prost(int64, tag = "1")]
    pub lease: i64,
}

#[derive(Message)]
pub(super) struct Revoke {
    #[prost(int64, tag = "1")]
    pub lease: i64,
}

#[derive(Message)]
pub(super) struct Lease {
    #[prost(int64, tag = "2")]
    pub id: i64,
    /// Zero or less if it has run out.
    #[prost(int64, tag = "3")]
    pub seconds: i64,
}

#[derive(Message)]
pub(super) struct Authenticate {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub password: String,
}

#[derive(Message)]
pub(super) struct Token {
    #[prost(string, tag = "2")]
    pub token: String,
}
