//! The kernel, and what this process may do to it.

use linux::cgroup::{Cgroups, Version};
use model::HostVolume;
use network::probe::{self, Feature};

use super::finding::Finding;
use super::finding::Verdict::{Bad, Doubtful, Good};

const OLDEST_KERNEL: (u32, u32) = (6, 1);

pub(super) fn kernel(release: &str) -> Finding {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|it| it.parse().ok());
    let (major, minor) = OLDEST_KERNEL;
    if numbers.next().flatten().zip(numbers.next().flatten()) >= Some(OLDEST_KERNEL) {
        return Finding::new(Good, "kernel", format!("Linux {release}"));
    }
    let text = format!("Linux {release} is too old; upgrade to {major}.{minor} or later");
    Finding::new(Bad, "kernel", text)
}

pub(super) fn privilege(is_root: bool) -> Finding {
    if is_root {
        return Finding::new(Good, "root", "can make namespaces and change the network");
    }
    let text = "bridge mode, CNI networks, the exec driver and most of these checks need root; \
                run this, and the agent, with sudo";
    Finding::new(Bad, "root", text)
}

pub(super) fn volume((name, volume): (&String, &HostVolume)) -> Finding {
    let path = volume.path.display();
    match volume.path.metadata() {
        Ok(_) => Finding::new(Good, "volume", format!("{name} is {path}")),
        Err(cause) => {
            let text =
                format!("{name} cannot be mounted: {path}: {cause}; make it, or correct its path");
            Finding::new(Doubtful, "volume", text)
        }
    }
}

pub(super) fn features() -> Vec<Finding> {
    let features = match probe::features() {
        Ok(features) => features,
        Err(error) => {
            let text = format!("{error}; raise the sysctl user.max_net_namespaces");
            return vec![Finding::new(Bad, "kernel", text)];
        }
    };
    let working = features.iter().filter(|it| it.failure.is_none()).map(|it| it.name);
    let summary = format!("has {}", Vec::from_iter(working).join(", "));
    let lacking = features.iter().filter_map(lack);
    [Finding::new(Good, "kernel", summary)].into_iter().chain(lacking).collect()
}

fn lack(Feature { name, modules, only_for, failure }: &Feature) -> Option<Finding> {
    let (verdict, user) = match only_for {
        Some(plugin) => (Doubtful, format!("the {plugin} plugin")),
        None => (Bad, "bridge mode".to_owned()),
    };
    let failure = failure.as_ref()?;
    let text = format!("lacks {name}, which {user} needs ({failure}); run: modprobe -a {modules}");
    Some(Finding::new(verdict, "kernel", text))
}

pub(super) fn cgroups() -> Finding {
    let (verdict, text) = match Cgroups::preview() {
        Ok((Some(Version::V1), None)) => (Good, "v1, with memory and cpu".to_owned()),
        Ok((Some(Version::V2), None)) => (Good, "v2, with memory and cpu".to_owned()),
        Ok((Some(_), Some(controller))) => (
            Bad,
            format!(
                "the {controller} controller is missing, and the exec driver needs it; boot with \
                 cgroup_enable={controller}, or delegate it to this container"
            ),
        ),
        Ok((None, _)) => (
            Bad,
            "none can be written, and the exec driver needs them; \
             run: mount -t cgroup2 cgroup2 /sys/fs/cgroup"
                .to_owned(),
        ),
        Err(error) => (Bad, format!("{error}; mount /proc")),
    };
    Finding::new(verdict, "cgroups", text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernel_versions_compare_as_numbers() {
        for (release, verdict) in
            [("6.1.0-18-amd64", Good), ("10.0", Good), ("6.0.19", Bad), ("5.15.0", Bad), ("", Bad)]
        {
            assert_eq!(kernel(release).verdict, verdict, "{release}");
        }
    }

    #[test]
    fn a_feature_that_only_one_plugin_needs_is_a_warning() {
        let lacking = |only_for| {
            let failure = Some("no such device".to_owned());
            lack(&Feature { name: "ifb", modules: "ifb", only_for, failure }).unwrap()
        };
        assert_eq!(lacking(Some("bandwidth")).verdict, Doubtful);
        assert_eq!(lacking(None).verdict, Bad);
        assert!(lacking(None).to_string().ends_with("run: modprobe -a ifb"));
    }
}
