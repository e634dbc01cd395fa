//! One HCL expression. Alone, it reaches the functions far sooner than in a whole job.

#![no_main]

libfuzzer_sys::fuzz_target!(|expression: &str| {
    let text = format!(
        "locals {{\nx = {expression}\n}}\njob \"j\" {{\nmeta {{\nx = jsonencode(local.x)\n}}\n}}"
    );
    if let Err(errors) = jobspec::parse("job", &text, &jobspec::Options::default()) {
        errors.iter().for_each(|error| drop(error.to_string()));
    }
});
