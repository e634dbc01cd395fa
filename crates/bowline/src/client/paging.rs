//! The flags that ask for a part of a list.

use anyhow::Result;
use serde::de::DeserializeOwned;
use ureq::http::Method;

use super::{ANSWER_TIMEOUT, Client, Route};
use crate::terminal::{self, harmless};

#[derive(clap::Args)]
pub(crate) struct Paging {
    /// List only what passes this expression, such as 'Name matches "^web"'
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// List at most this many
    #[arg(long, value_name = "NUMBER")]
    per_page: Option<u32>,
    /// Start where an earlier page ended
    #[arg(long, value_name = "TOKEN")]
    page_token: Option<String>,
}

impl Paging {
    /// Where more follows, it says so after `show`, and on standard error, so that JSON stays JSON.
    pub(crate) fn list<T: DeserializeOwned>(
        &self,
        client: &Client,
        mut route: Route,
        show: impl FnOnce(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let size = self.per_page.map(|size| size.to_string());
        let flags =
            [("filter", &self.filter), ("per_page", &size), ("next_token", &self.page_token)];
        for (key, value) in flags {
            if let Some(value) = value {
                route = route.with(key, value);
            }
        }
        let answer = client.send(Method::GET, route.clone(), Vec::new(), Some(ANSWER_TIMEOUT))?;
        let next = answer.headers().get("x-nomad-nexttoken").cloned();
        show(client.decode(&route, answer)?)?;
        if let Some(token) = next {
            let token = String::from_utf8_lossy(token.as_bytes());
            let hint = "Results have been paginated. For the next page, add";
            terminal::write_stderr(
                format!("\n{hint}: -page-token {}\n", harmless(&token)).as_bytes(),
            );
        }
        Ok(())
    }
}
