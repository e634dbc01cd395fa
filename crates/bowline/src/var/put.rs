//! `bowline var put`. No error quotes a value.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use api::view::Variable;
use model::Index;

use super::{explain, format, print, route};
use crate::client::Connection;
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A path, a specification (@FILE, or - for standard input), or both; then KEY=VALUE,
    /// KEY=@FILE or KEY=-
    #[arg(required = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
    /// Write it only if this is its modify index; 0 means that it must not exist
    #[arg(long, value_name = "INDEX", conflicts_with = "force")]
    check_index: Option<Index>,
    /// Replace the variable if it exists
    #[arg(long)]
    force: bool,
    /// The specification's format, which is recognised without this
    #[arg(long = "in", value_name = "FORMAT", value_parser = ["hcl", "json"])]
    input: Option<String>,
    /// The default is none on a terminal, and json elsewhere
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "json", "hcl", "none"])]
    out: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn run(args: Args) -> Result<()> {
    let variable = gather(&args.arguments, args.input.as_deref())?;
    let (stub, mut connection) = (&variable.stub, args.connection);
    connection.namespace = connection.namespace.or_else(|| Some(stub.namespace.clone()));
    let check_index = (!args.force).then(|| args.check_index.unwrap_or(stub.modify_index));
    let written: Variable = (connection.client()?.put(route(&stub.path, check_index), &variable))
        .map_err(|error| explain(error, "with -force"))
        .with_context(|| format!("cannot write the variable {:?}", stub.path))?;
    match format(&args.out, "none") {
        "none" => {
            let (path, index) = (&written.stub.path, written.stub.modify_index);
            Ok(say(format_args!("Wrote variable {path:?} with modify index {index}"))?)
        }
        format => print(&written, format),
    }
}

fn gather(arguments: &[String], format: Option<&str>) -> Result<Variable> {
    let mut variable = Variable::default();
    let mut path = None;
    for (position, argument) in (1..).zip(arguments) {
        if let Some(file) = file_named(argument) {
            let text = jobspec::read(file)?;
            ensure!(
                format != Some("json") || text.trim_start().starts_with('{'),
                "{} is not a JSON object",
                file.display()
            );
            specify(&mut variable, &text)
                .with_context(|| format!("cannot read {}", file.display()))?;
        } else if let Some((key, value)) = argument.split_once('=') {
            let value = match file_named(value) {
                Some(file) => jobspec::read(file)?,
                None if value.starts_with("\\@") => value[1..].to_owned(),
                None => value.to_owned(),
            };
            variable.items.0.insert(key.to_owned(), value);
        } else {
            ensure!(position == 1, "argument {position} is not of the form KEY=VALUE");
            path = Some(argument.clone());
        }
    }
    variable.stub.path = path.unwrap_or(variable.stub.path);
    ensure!(!variable.stub.path.is_empty(), "give the variable's path first");
    Ok(variable)
}

fn file_named(word: &str) -> Option<&Path> {
    word.strip_prefix('@').or((word == "-").then_some(word)).map(Path::new)
}

/// Reads HCL or JSON, such as `var get` prints.
fn specify(variable: &mut Variable, text: &str) -> Result<()> {
    let Variable { stub, items } = variable;
    for (path, value) in config::read_fields(text).map_err(|fault| anyhow!(fault))? {
        let Some((key, inner)) = path.split_first() else { continue };
        match (key.to_lowercase().replace('_', "").as_str(), inner) {
            ("namespace", []) => stub.namespace = value,
            ("path", []) => stub.path = value,
            ("modifyindex", []) => stub.modify_index = value.parse().context("the modify index")?,
            ("items", [key]) => _ = items.0.insert(key.clone(), value),
            ("items" | "createindex" | "createtime" | "modifytime", []) => {}
            _ => bail!("`{}` is not part of a variable; put text in `items`", path.join(".")),
        }
    }
    Ok(())
}
