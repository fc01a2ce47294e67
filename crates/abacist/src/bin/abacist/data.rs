//! The flags that give data and grants.

use abacist_engine::{
    Access, FileSpec, Inputs, Writes,
    text::{Encoding, encoding_named},
};
use abacist_types::{ErrorKind::Usage, Result};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct DataFlags {
    /// A file, a folder, a pattern such as 'sales-*.csv', a URL, or `-` for standard input. Its table is named after it, or NAME
    #[arg(short, long = "file", value_name = "[NAME=]PATH")]
    files: Vec<PathBuf>,
    /// A `postgres://` or `mysql://` URL, or an SQLite or DuckDB file
    #[arg(long, value_name = "URL_OR_PATH")]
    db: Option<String>,
    /// Let the program change the database
    #[arg(long, requires = "db")]
    allow_write: bool,
    /// The encoding of the text files, such as `windows-1251`. With no -f, that of the program's file or the context
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Read only this sheet of a workbook, by name or number. Repeatable
    #[arg(long, value_name = "NAME")]
    sheet: Vec<String>,
    /// The number of the header's row, or 0 for none
    #[arg(long, value_name = "N")]
    header_row: Option<String>,
    /// `dmy`, `mdy` or `ymd`
    #[arg(long, value_name = "ORDER")]
    date_order: Option<String>,
    /// The decimal mark: `point` or `comma`
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// TYPE is integer, decimal, number, boolean, date, datetime, time, duration or text. Repeatable
    #[arg(long, value_name = "COLUMN=TYPE")]
    column_type: Vec<String>,
    /// A cell with this text is null. Repeatable
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Keep totals, repeated headers and remarks as rows, and read a sheet as one table
    #[arg(long)]
    keep_rows: bool,
    #[command(flatten)]
    grants: GrantFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Grants")]
pub struct GrantFlags {
    /// Let the program reach this host, through abacist's proxy. Repeatable
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
    /// The program holds a placeholder in the variable NAME, and HOST alone gets its real value
    #[arg(long, value_name = "NAME@HOST")]
    secret: Vec<String>,
    /// Give the program this variable as it is. Records have it masked
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// A folder to read, or with :rw to stage changes to. The first is the working directory
    #[arg(long, value_name = "DIR[:rw]")]
    mount: Vec<PathBuf>,
    /// Give JavaScript a Chromium, which reaches the granted hosts
    #[arg(long)]
    browser: bool,
    /// Let the program call this tool of the config, or all those of this MCP server
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Make the writes to files, databases, hosts and tools, without asking
    #[arg(long)]
    apply: bool,
}

impl GrantFlags {
    pub fn access(&self) -> Access {
        Access {
            hosts: self.allow_host.clone(),
            secrets: self.secret.clone(),
            variables: self.pass_env.clone(),
            mounts: self.mount.clone(),
            browser: self.browser,
            tools: self.tool.clone(),
            applies: self.apply,
            ..Access::default()
        }
    }
}

impl DataFlags {
    /// The files, database and grants that the flags give. If the program is the user's own, its
    /// changes to the database need no `--apply`.
    pub fn inputs(&self, is_the_users_own: bool) -> Inputs {
        let flags = [
            ("encoding", self.encoding.as_slice()),
            ("sheet", &self.sheet[..]),
            ("header-row", self.header_row.as_slice()),
            ("date-order", self.date_order.as_slice()),
            ("decimal", self.decimal.as_slice()),
            ("column-type", &self.column_type),
            ("missing", &self.missing),
            ("keep-rows", &Vec::from_iter(self.keep_rows.then(|| "true".to_owned()))),
        ]
        .map(|(flag, texts)| {
            texts.iter().map(|text| (flag.to_owned(), text.clone())).collect::<Vec<_>>()
        });
        let writes = match (self.allow_write, self.grants.apply || is_the_users_own) {
            (false, _) => Writes::Refused,
            (true, false) => Writes::Staged,
            (true, true) => Writes::Applied,
        };
        Inputs {
            files: self.files.iter().cloned().map(FileSpec::parse).collect(),
            flags: flags.concat(),
            database: self.db.clone(),
            writes,
            access: self.grants.access(),
            ..Inputs::default()
        }
    }

    /// The encoding of a program's file or a context. Where there are data files, the flag is theirs
    /// alone: a program in UTF-8 must not be misread because its data is in another encoding.
    pub fn text_encoding(&self) -> Result<Option<&'static Encoding>> {
        match &self.encoding {
            Some(name) if self.files.is_empty() => {
                encoding_named(name).map(Some).map_err(|why| Usage.error(why))
            }
            _ => Ok(None),
        }
    }

    pub fn reads_standard_input(&self) -> bool {
        self.inputs(false).files.iter().any(|file| file.place.as_os_str() == "-")
    }

    pub fn database(&self) -> Option<&str> {
        self.db.as_deref()
    }
}
