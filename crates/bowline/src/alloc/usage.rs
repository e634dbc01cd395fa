//! What a task uses, beside what it was given.

use api::view::ResourceUsage;

use crate::show::{row, table, units};

/// The cells `CPU` and `Memory`.
pub(super) fn against(usage: Option<&ResourceUsage>, cpu_mhz: u64, memory_mb: u64) -> [String; 2] {
    let cpu = usage.map(|usage| &usage.cpu_stats).filter(|cpu| !cpu.measured.is_empty());
    let memory = usage.map(|usage| &usage.memory_stats).filter(|it| !it.measured.is_empty());
    let cpu = cpu.map(|cpu| format!("{:.0}/", cpu.total_ticks));
    // Nomad has no RSS on cgroup v2.
    let memory = memory.map(|it| units::bytes(if it.rss > 0 { it.rss } else { it.usage }) + "/");
    [
        format!("{}{cpu_mhz} MHz", cpu.unwrap_or_default()),
        memory.unwrap_or_default() + &units::size(memory_mb),
    ]
}

/// For `-stats`.
pub(super) fn details(usage: &ResourceUsage) -> String {
    let ResourceUsage { cpu_stats: cpu, memory_stats: memory } = usage;
    let mut text = String::new();
    if !memory.measured.is_empty() {
        let [cache, rss, usage] = [memory.cache, memory.rss, memory.usage].map(units::bytes);
        text += &format!(
            "\n\nMemory Stats\n{}",
            table(&["Cache", "RSS", "Usage"], [row![cache, rss, usage]])
        );
    }
    if !cpu.measured.is_empty() {
        let percent = row![format!("{:.2}%", cpu.percent)];
        text += &format!("\n\nCPU Stats\n{}", table(&["Percent"], [percent]));
    }
    text
}
