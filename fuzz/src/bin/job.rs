//! A job file in any of its forms, as far as the model.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    match jobspec::parse("job", text, &jobspec::Options::default()) {
        Ok(parsed) => {
            parsed.output();
            let problems =
                api::convert::to_model(&parsed.job).map_or_else(|it| it, |it| it.warnings);
            problems.iter().for_each(|problem| drop(parsed.locate(&problem.path)));
        }
        Err(errors) => errors.iter().for_each(|error| drop(error.to_string())),
    }
});
