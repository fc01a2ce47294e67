//! PowerShell. The harness is C#, and takes the place of pwsh's own console. As a script, it would
//! take longer to start than `pwsh` does.

use super::{LanguageProfile, LanguageRuntime};
use crate::{
    RuntimeOptions,
    harness::{Harness, HarnessFiles, START, files, run_step, server},
};
use abacist_sandbox::ServerSpec;
use abacist_toolchain::{Cache, CondaEnvironment};
use abacist_types::{
    FailureKind::{Disk, Memory, Processes},
    Result,
};
use async_trait::async_trait;
use std::path::PathBuf;
use tokio::process::Command;

const PWSH: CondaEnvironment = CondaEnvironment {
    name: "powershell",
    specs: &["powershell >=7.5,<8", "icu"],
    added: &[],
    prefix: "/opt/pwsh",
};
const HARNESS: HarnessFiles = files!("harness": "Channel.cs", "Check.cs", "Encoder.cs", "Errors.cs", "Output.cs", "Policy.cs", "Rounding.cs", "Session.cs", "StartupHook.cs", "Tables.cs", "Terminal.cs", "compile.ps1");
const QUIET: &[(&str, &str)] = &[
    ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
    ("POWERSHELL_UPDATECHECK", "Off"),
    ("POWERSHELL_DIAGNOSTICS_OPTOUT", "1"),
    ("DOTNET_EnableDiagnostics", "0"),
    ("NO_COLOR", "1"),
];
const ENVIRONMENT: &[(&str, &str)] = &[
    ("DOTNET_STARTUP_HOOKS", "/opt/abacist/powershell/harness.dll"),
    // .NET would map its code twice through `memfd_create`, which the sandbox refuses.
    ("DOTNET_EnableWriteXorExecute", "0"),
    // Else garbage may grow to the size of the processor's cache before it is collected.
    ("DOTNET_GCgen0size", "1000000"),
    ("DOTNET_TieredPGO", "0"),
    // Else its own folders appear among the program's files.
    ("XDG_CACHE_HOME", "/scratch/tmp"),
    ("XDG_CONFIG_HOME", "/scratch/tmp"),
    ("XDG_DATA_HOME", "/scratch/tmp"),
    ("PATH", "/usr/bin:/bin"),
];

pub(crate) struct PowerShell;

#[async_trait]
impl LanguageRuntime for PowerShell {
    fn profile(&self) -> &'static LanguageProfile {
        &LanguageProfile {
            title: "PowerShell",
            series: "7.5.0",
            aliases: &["ps1", "pwsh"],
            name_pattern: "powershell|pwsh",
            statement_pattern: r"\$\w+ *[-+]?=[^=]|function [\w-]+ *[({]|(?:Get|New|Write)-\w+|\(?\d+\.\.\d+\)? *\||\[\w+\]::",
            no_value_message: "set no variable named `$answer`",
            tables_prompt: "Each table is already loaded, as an array of objects in the variable of its name.",
            http_client: Some("Invoke-RestMethod"),
            file_tools: &["Compress-Archive", "Expand-Archive"],
            today_patterns: &[(r"(?i)\(Get-Date\)", "(Get-Date '{{today}}')")],
            reflection: &["Variable", "gv", "Expression", "iex", "ExecutionContext", "ScriptBlock"],
            templates: &[
                include_str!("prompt.toml"),
                include_str!("upkeep.toml"),
                include_str!("folder.toml"),
            ],
            large_toolchain: Some(PWSH),
            overhead_bytes: 128 << 20,
            overhead_tasks: 24,
            reads_fields: true,
            limit_messages: &[
                ("No space left on device", Disk),
                ("too large for the file system", Disk),
                ("Out of memory", Memory),
                ("Resource temporarily unavailable", Processes),
            ],
            ..LanguageProfile::DEFAULTS
        }
    }

    async fn install(&self, cache: &Cache, _: &RuntimeOptions) -> Result<ServerSpec> {
        let pwsh = PWSH.install(cache).await?;
        let compile = async |folder: PathBuf| {
            cache.observer.working("Compiling PowerShell's harness");
            let mut build = Command::new(pwsh.join("powershell/pwsh"));
            build
                .env_clear()
                .envs(QUIET.iter().copied())
                .env("HOME", folder.with_file_name("home"));
            build.args(["-NoProfile", "-NonInteractive", "-File"]).arg(folder.join("compile.ps1"));
            run_step(&mut build, "cannot compile PowerShell's harness").await
        };
        let identity = &PWSH.version_of("powershell", cache);
        let harness = Harness { language: PWSH.name, folders: &[("", HARNESS)], identity };
        let harness = harness.install(cache, compile).await?;
        let binds = [(pwsh, PWSH.prefix), (harness, "/opt/abacist/powershell")];
        let spec = server(&["/opt/pwsh/powershell/pwsh"], &[QUIET, ENVIRONMENT].concat(), binds);
        START.wrap(ServerSpec { lists_mounts: true, ..spec }, cache).await
    }
}
