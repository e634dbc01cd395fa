//! The `plugin "docker"` block.

use std::time::Duration;

use model::driver_docker::Logging;
use model::{DockerPolicy, DriverPolicy, StrayPolicy};

use super::{Reader, drivers, values};

const SECOND: Duration = Duration::from_secs(1);

fn key(name: &str) -> String {
    format!("plugin \"docker\".config.{name}")
}

pub(super) fn policy(reader: &mut Reader) -> DockerPolicy {
    let (merged, default) = (reader.merged, DockerPolicy::default());
    let DriverPolicy { disabled, denied_users, .. } = drivers::policy(reader, "docker");
    let text = |name| merged.text(&key(name)).map(str::to_owned);
    let switch = |name| merged.switch(&key(name));
    let list = |name: &str| merged.given_list(&key(name)).map(<[_]>::to_vec);
    let mut duration = |name, least: Duration| {
        reader.parse(&key(name), |text| match values::duration(text) {
            Ok(time) if time < least => Err(format!("{text:?} is less than {least:?}")),
            other => other,
        })
    };
    let modes = |kind| Some((kind, list(&format!("allowed_modes.{kind}"))?));
    let logging = Logging {
        r#type: text("logging.type"),
        config: (merged.under(&key("logging.config")))
            .filter_map(|(name, it)| Some((name.to_owned(), it.text()?.to_owned())))
            .collect(),
    };
    DockerPolicy {
        disabled,
        denied_users,
        endpoint: text("endpoint"),
        allow_privileged: switch("allow_privileged") == Some(true),
        allow_runtimes: list("allow_runtimes").unwrap_or(default.allow_runtimes),
        allowed_modes: ["pid", "ipc", "userns", "uts"].into_iter().filter_map(modes).collect(),
        volumes_enabled: switch("volumes.enabled") == Some(true),
        selinux_label: text("volumes.selinuxlabel"),
        auth_helper: text("auth.helper"),
        infra_image: text("infra_image"),
        infra_image_pull_timeout: duration("infra_image_pull_timeout", SECOND)
            .unwrap_or(default.infra_image_pull_timeout),
        image_pull_timeout: duration("image_pull_timeout", SECOND)
            .unwrap_or(default.image_pull_timeout),
        pull_activity_timeout: duration("pull_activity_timeout", SECOND)
            .unwrap_or(default.pull_activity_timeout),
        extra_labels: list("extra_labels").unwrap_or_default(),
        logging: if logging == Logging::default() { default.logging } else { logging },
        collects_logs: switch("disable_log_collection") != Some(true),
        pids_limit: merged.number(&key("pids_limit")),
        oom_score_adj: merged.number(&key("oom_score_adj")).unwrap_or(0),
        removes_containers: switch("gc.container") != Some(false),
        image_delay: (duration("gc.image_delay", Duration::ZERO).or(default.image_delay))
            .filter(|_| switch("gc.image") != Some(false)),
        strays: StrayPolicy {
            enabled: switch("gc.dangling_containers.enabled") != Some(false),
            dry_run: switch("gc.dangling_containers.dry_run") == Some(true),
            period: duration("gc.dangling_containers.period", SECOND)
                .unwrap_or(default.strays.period),
            creation_grace: duration("gc.dangling_containers.creation_grace", Duration::ZERO)
                .unwrap_or(default.strays.creation_grace),
        },
        auth_config: reader.parse(&key("auth.config"), values::absolute_path),
        allow_caps: drivers::allow_caps(reader, &key("allow_caps")),
    }
}
