//! Flags that override the setting of the same name. Their help, defaults and parsers are the settings' own.

use abacist_engine::{Settings, SettingsTable};
use clap::Args;

fn help(key: &str) -> String {
    let setting = Settings::SETTINGS.iter().find(|setting| setting.key == key);
    setting.expect("each flag is a setting").help()
}

/// Defines a group of flags, from each one's key and the word that stands for its value.
macro_rules! setting_flags {
    ($name:ident, $heading:literal, $($(#[$attribute:meta])* $key:ident: $value_name:literal,)*) => {
        #[derive(Args)]
        #[command(next_help_heading = $heading)]
        pub struct $name {
            $(
                $(#[$attribute])*
                #[arg(long, value_name = $value_name, help = help(stringify!($key)))]
                $key: Option<String>,
            )*
        }

        impl $name {
            /// The key and the text of each flag that was given.
            pub fn given(&self) -> Vec<(&'static str, &str)> {
                [$((stringify!($key), &self.$key)),*]
                    .into_iter()
                    .filter_map(|(key, text)| Some((key, text.as_deref()?)))
                    .collect()
            }
        }
    };
}

setting_flags! {
    ModelFlags, "Model",
    #[arg(short)]
    model: "MODEL",
    #[arg(short)]
    language: "LANG",
    system: "TEXT",
    samples: "N",
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    confirm: "BOOL",
    approaches: "LIST",
    fallbacks: "LIST",
    parallel: "N",
    user: "KEY",
    attempts: "N",
    max_looks: "N",
    max_steps: "N",
    max_tokens: "N",
    max_cost: "USD",
    template: "FILE_OR_NAME",
}

setting_flags! {
    SandboxFlags, "Sandbox",
    timeout: "TIME",
    cpu_time: "TIME",
    memory: "SIZE",
    disk: "SIZE",
    max_output: "SIZE",
    max_processes: "N",
    max_files: "N",
    max_rows: "N",
    max_transfer: "SIZE",
    plot_format: "FORMAT",
    policy: "POLICY",
    isolation: "TIER",
    seed: "N",
}

setting_flags! {
    WorkerFlags, "Sandbox",
    isolation: "TIER",
    concurrency: "N",
}
