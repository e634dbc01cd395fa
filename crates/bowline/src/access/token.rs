//! `bowline acl token` and `bowline acl bootstrap`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use api::view::{AclToken, BootstrapRequest};
use model::Timestamp;

use crate::client::{Client, Connection, Route};
use crate::flags::Showing;
use crate::show::units::optional_date;
use crate::show::{self, pairs, row, table};
use crate::terminal::{self, say};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create a token, and show its secret this once
    Create(CreateArgs),
    /// List tokens
    List(Showing),
    /// Show a token
    Info {
        /// The token's accessor id
        accessor: String,
        #[command(flatten)]
        show: Showing,
    },
    /// Show the token in use
    #[command(name = "self")]
    Own(Showing),
    /// Change a token's name, type or policies
    Update {
        /// The token's accessor id
        accessor: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete a token
    Delete {
        /// The token's accessor id
        accessor: String,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(clap::Args)]
pub(crate) struct BootstrapArgs {
    /// A file with a UUID to be the secret; - is standard input
    file: Option<PathBuf>,
    #[command(flatten)]
    show: Showing,
}

#[derive(clap::Args)]
pub(crate) struct CreateArgs {
    #[command(flatten)]
    fields: Fields,
    /// How long it lasts, such as 8h; for ever by default
    #[arg(long, value_name = "DURATION", default_value = "")]
    ttl: String,
    /// Mark it as valid in every region
    #[arg(long)]
    global: bool,
}

#[derive(clap::Args)]
pub(crate) struct Fields {
    /// A name for people
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// client, which a new token is by default, or management, which may do everything
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// A policy of a client token; may be repeated. Those given replace all others
    #[arg(long, value_name = "NAME")]
    policy: Vec<String>,
    #[command(flatten)]
    show: Showing,
}

pub(super) fn run(command: Command) -> Result<()> {
    match command {
        Command::Create(CreateArgs { fields, ttl, global }) => {
            let blank = AclToken {
                kind: "client".into(),
                global,
                expiration_ttl: ttl.into(),
                ..AclToken::default()
            };
            write(Route::new(&["acl", "token"]), blank, &fields)
        }
        Command::List(args) => list(&args),
        Command::Info { accessor, show } => {
            describe(&show.connection.client()?.get(route(&accessor))?, &show)
        }
        Command::Own(show) => describe(&show.connection.client()?.get(route("self"))?, &show),
        Command::Update { accessor, fields } => {
            let old = fields.show.connection.client()?.get(route(&accessor))?;
            write(route(&accessor), old, &fields)
        }
        Command::Delete { accessor, connection } => {
            connection.client()?.delete::<()>(route(&accessor))?;
            Ok(say(format_args!("Token {accessor} successfully deleted"))?)
        }
    }
}

pub(super) fn bootstrap(args: &BootstrapArgs) -> Result<()> {
    let given = args.file.as_deref().map(jobspec::read).transpose()?;
    ensure!(
        given.as_ref().is_none_or(|text| !text.trim().is_empty()),
        "the secret's file is empty"
    );
    let request = BootstrapRequest { bootstrap_secret: given.unwrap_or_default().trim().into() };
    let client = args.show.connection.client()?;
    describe(&client.put(Route::new(&["acl", "bootstrap"]), &request)?, &args.show)
}

fn route(accessor: &str) -> Route {
    Route::new(&["acl", "token", accessor])
}

fn write(route: Route, mut token: AclToken, fields: &Fields) -> Result<()> {
    token.name = fields.name.clone().unwrap_or(token.name);
    token.kind = fields.kind.clone().unwrap_or(token.kind);
    if !fields.policy.is_empty() || token.kind == "management" {
        token.policies.clone_from(&fields.policy);
    }
    let client = fields.show.connection.client()?;
    describe(&client.put(route, &token)?, &fields.show)?;
    warn_of_unknown(&client, &fields.policy);
    Ok(())
}

/// A policy may be written later, but more often its name is mistyped.
fn warn_of_unknown(client: &Client, policies: &[String]) {
    for name in policies {
        if let Ok(None) = client.find::<serde::de::IgnoredAny>(Route::new(&["acl", "policy", name]))
        {
            terminal::warn(format_args!(
                "Warning: there is no policy {name:?}, so it gives nothing yet"
            ));
        }
    }
}

fn list(args: &Showing) -> Result<()> {
    let all: Vec<AclToken> = args.connection.client()?.get(Route::new(&["acl", "tokens"]))?;
    if args.json {
        return show::print_json(&all);
    }
    let rows = all.iter().map(|token| {
        let has_expired = token.expiration_time.is_some_and(|end| end <= Timestamp::now());
        row![token.name, token.kind, token.global, token.accessor_id, has_expired]
    });
    Ok(say(table(&["Name", "Type", "Global", "Accessor ID", "Expired"], rows))?)
}

fn describe(token: &AclToken, args: &Showing) -> Result<()> {
    if args.json {
        return show::print_json(token);
    }
    let secret = if token.secret_id.is_empty() { "<not kept>" } else { &token.secret_id };
    let policies = match token.kind.as_str() {
        "management" => "n/a".to_owned(),
        _ => format!("[{}]", token.policies.join(" ")),
    };
    Ok(say(pairs([
        row!["Accessor ID", token.accessor_id],
        row!["Secret ID", secret],
        row!["Name", token.name],
        row!["Type", token.kind],
        row!["Global", token.global],
        row!["Create Time", optional_date(Some(token.create_time))],
        row![
            "Expiry Time",
            token.expiration_time.map(|end| optional_date(Some(end))).unwrap_or_default()
        ],
        row!["Create Index", token.create_index],
        row!["Modify Index", token.modify_index],
        row!["Policies", policies],
    ]))?)
}
