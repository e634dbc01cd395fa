//! Policies and tokens.

use model::{Index, Timestamp};
use serde_json::Value;

super::views! {
    struct AclPolicy {
        name: String,
        description: String,
        /// Not in a list.
        #[serde(skip_serializing_if = "String::is_empty")]
        rules: String,
        job_acl as "JobACL": Option<JobAcl>,
        create_index: Index,
        modify_index: Index,
    }

    /// The workload that a policy is attached to.
    struct JobAcl {
        namespace: String,
        job_id as "JobID": String,
        group: String,
        task: String,
    }

    struct AclToken {
        accessor_id as "AccessorID": String,
        /// Only for a token that was just made, or the caller's own.
        #[serde(skip_serializing_if = "String::is_empty")]
        secret_id as "SecretID": String,
        name: String,
        kind as "Type": String,
        policies: Vec<String>,
        roles: Option<Vec<Value>>,
        global: bool,
        create_time: Timestamp,
        expiration_time: Option<Timestamp>,
        /// Such as `"8h"`, or a number of nanoseconds.
        expiration_ttl as "ExpirationTTL": Value,
        create_index: Index,
        modify_index: Index,
    }

    struct BootstrapRequest {
        bootstrap_secret: String,
    }
}
