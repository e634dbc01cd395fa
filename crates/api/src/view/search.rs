//! `PUT /v1/search`.

use std::collections::BTreeMap;

use model::Index;

super::views! {
    struct SearchRequest {
        prefix: String,
        /// Such as `jobs`, or `all`.
        context: String,
        filter: String,
    }

    /// Each map is by context.
    struct SearchResponse {
        matches: BTreeMap<String, Vec<String>>,
        /// Whether there were more.
        truncations: BTreeMap<String, bool>,
        index: Index,
    }
}
