//! Reads job files through the public API.

mod cases;
mod errors;
mod json;
mod limits;
mod properties;
mod text;

use jobspec::{Options, Parsed};

fn parse(source: &str) -> Result<Parsed, String> {
    parse_with(source, &Options::default())
}

/// Errors are given as the user sees them.
fn parse_with(source: &str, options: &Options) -> Result<Parsed, String> {
    let shown =
        |errors: Vec<_>| errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
    jobspec::parse("job.hcl", source, options).map_err(shown)
}

fn in_task(body: &str) -> String {
    format!("job \"j\" {{\ngroup \"g\" {{\ntask \"t\" {{\n{body}\n}}\n}}\n}}\n")
}

fn in_config(expression: &str) -> String {
    in_task(&format!("config {{\nv = {expression}\n}}"))
}
