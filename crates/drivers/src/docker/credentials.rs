//! Finds what a registry is to be shown: the task's `auth`, else the node's file, else its program.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use model::DockerPolicy;
use model::driver_docker::Auth;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::reference::{self, HUB};

const HUB_ADDRESS: &str = "https://index.docker.io/v1/";
const PROGRAM_TIME: Duration = Duration::from_secs(60);

/// As Docker takes it, and as an entry of the file's `auths` has it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Login {
    username: String,
    password: String,
    /// `USERNAME:PASSWORD`, in base 64.
    #[serde(skip_serializing)]
    auth: String,
    email: String,
    serveraddress: String,
    identitytoken: String,
    registrytoken: String,
}

/// Go programs write an empty map as `null`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    auths: Option<BTreeMap<String, Login>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

/// The value of `X-Registry-Auth`. An error never holds a secret.
pub(super) async fn find(
    image: &str,
    own: Option<&Auth<String>>,
    policy: &DockerPolicy,
) -> Result<Option<String>, String> {
    let registry = reference::registry(image);
    let mut login = own.map(of_task).filter(|login| *login != Login::default());
    if let Some(path) = policy.auth_config.as_ref().filter(|_| login.is_none()) {
        login = of_file(path, registry).await?;
    }
    if let Some(program) = policy.auth_helper.as_ref().filter(|_| login.is_none()) {
        login = of_program(program, registry).await?;
    }
    Ok(login.map(|login| URL_SAFE.encode(serde_json::json!(login).to_string())))
}

fn of_task(auth: &Auth<String>) -> Login {
    let Auth { username, password, email, server_address } = auth.clone();
    Login {
        username: username.unwrap_or_default(),
        password: password.unwrap_or_default(),
        email: email.unwrap_or_default(),
        serveraddress: server_address.unwrap_or_default(),
        ..Login::default()
    }
}

async fn of_file(path: &Path, registry: &str) -> Result<Option<Login>, String> {
    let shown = path.display();
    let bytes = tokio::fs::read(path).await.map_err(|it| format!("cannot read {shown}: {it}"))?;
    if bytes.trim_ascii().is_empty() {
        return Ok(None);
    }
    // The parser's own message may quote a value.
    let file: File = serde_json::from_slice(&bytes).map_err(|error| {
        format!("{shown} is not a Docker credentials file: see line {}", error.line())
    })?;
    let is_for_it = |address: &str| reference::host(address) == registry;
    let helper = file.cred_helpers.into_iter().flatten().find(|(address, _)| is_for_it(address));
    let program = helper.map(|(_, program)| program).or(file.creds_store).unwrap_or_default();
    if !program.is_empty()
        && let Some(login) = of_program(&program, registry).await?
    {
        return Ok(Some(login));
    }
    let Some((_, mut login)) =
        file.auths.into_iter().flatten().find(|(address, _)| is_for_it(address))
    else {
        return Ok(None);
    };
    if !login.auth.is_empty() {
        let pair = STANDARD.decode(&login.auth).ok().and_then(|it| String::from_utf8(it).ok());
        let (username, password) = (pair.as_ref().and_then(|pair| pair.split_once(':')))
            .ok_or_else(|| {
                format!("in {shown}, \"auth\" of {registry} is not USER:PASSWORD in base 64")
            })?;
        (login.username, login.password) = (username.to_owned(), password.to_owned());
    }
    Ok(Some(login).filter(|login| *login != Login::default()))
}

async fn of_program(name: &str, registry: &str) -> Result<Option<Login>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let program = format!("docker-credential-{name}");
    let address = if registry == HUB { HUB_ADDRESS } else { registry };
    let run = async {
        let mut command = Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // It may answer without reading.
            let _ = input.write_all(address.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = (tokio::time::timeout(PROGRAM_TIME, run).await)
        .map_err(|_| format!("{program} gave no answer in {PROGRAM_TIME:?}"))?
        .map_err(|error| {
            format!("cannot run {program}, which must be on the agent's PATH: {error}")
        })?;
    if !output.status.success() {
        let is_unknown = String::from_utf8_lossy(&output.stdout).contains("credentials not found");
        let said = String::from_utf8_lossy(&output.stderr);
        let failure = format!("{program} failed ({}): {}", output.status, said.trim());
        return if is_unknown { Ok(None) } else { Err(failure) };
    }
    let Answer { username, secret } = serde_json::from_slice(&output.stdout)
        .map_err(|_| format!("{program} did not answer with a Username and a Secret"))?;
    Ok(Some(match username.as_str() {
        "<token>" => Login { identitytoken: secret, ..Login::default() },
        _ => Login { username, password: secret, ..Login::default() },
    }))
}
