//! The measurements in `docs/benchmarks.md` that `abacist eval` does not make.

mod cases;
mod defog;
mod footprint;
mod group_by;
mod languages;
mod load;
mod overhead;
mod peer;
mod recorded;
mod scripted;
mod server;
mod sessions;
mod speed;
mod tables;
mod times;

const USAGE: &str = "usage: abacist-benchmarks speed FILE [PART...] | languages [NAME...] | \
    load RUNS | overhead | programs FILE CALLERS SECONDS | replies FILE | asserts LANGUAGE FILE | \
    group-by MEGABYTES | tables FOLDER | gold FILE SERVER | follow-up ROWS | \
    server FILE | soak SECONDS";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

// One thread, as a server's task has: a caller outside the runtime adds a switch to each wait.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let home = tempfile::tempdir()?;
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["programs", file, callers, seconds] => {
            let limit = std::time::Duration::from_secs(seconds.parse()?);
            recorded::programs(file, callers.parse()?, limit, home.path()).await
        }
        ["replies", file] => recorded::replies(file, home.path()).await,
        ["asserts", language, file] => {
            recorded::asserts(language.parse()?, file, home.path()).await
        }
        ["languages", ref names @ ..] => languages::measure(names, home.path()).await,
        ["group-by", megabytes] => group_by::measure(megabytes.parse()?, home.path()).await,
        ["tables", folder] => tables::check(folder, home.path()).await,
        ["gold", file, server] => defog::check_gold(file, server, home.path()).await,
        ["follow-up", rows] => sessions::follow_up(rows.parse()?, home.path()).await,
        ["server", file] => server::measure(file, home.path()).await,
        ["soak", seconds] => {
            server::soak(std::time::Duration::from_secs(seconds.parse()?), home.path()).await
        }
        ["overhead"] => overhead::measure(home.path()).await,
        ["speed", file, ref parts @ ..] => speed::measure(file, parts, home.path()).await,
        ["load", runs] => load::withstand(runs.parse()?, home.path()).await,
        _ => Err(USAGE.into()),
    }
}
