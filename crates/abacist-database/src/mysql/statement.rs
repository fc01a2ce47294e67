//! Decides which statements may run, and which of them cannot be rolled back.
//!
//! How a server reads quotes depends on its `sql_mode`. So these rules look at a statement's first
//! word and at its whole text, and never rely on what is inside a string. They err towards caution.

use abacist_data::has_word;
use mysql_async::{Conn, prelude::Queryable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StatementKind {
    Read,
    /// It changes rows.
    Change,
    /// It changes the schema, which MySQL commits at once.
    Definition,
}

/// The kind of `sql`, or the error for a statement that never runs. Such as `COMMIT`, `SET` and
/// `CALL` could end the transaction, or make it writable.
pub(super) fn kind_of(sql: &str) -> Result<StatementKind, String> {
    let lower = sql.to_lowercase();
    if lower.contains("/*!") || lower.contains("/*m!") {
        return Err("SyntaxError: a comment that the server would execute cannot run".into());
    }
    let kind = match first_word(&lower) {
        "with" if lower.contains("update") || lower.contains("delete") => StatementKind::Change,
        "select" | "with" | "values" | "table" | "show" => StatementKind::Read,
        "insert" | "update" | "delete" | "replace" => return Ok(StatementKind::Change),
        "create" | "alter" | "drop" | "truncate" | "rename" => StatementKind::Definition,
        other => {
            return Err(format!(
                "SyntaxError: {:?} cannot start a statement here: only one that reads rows, changes them or defines a table can run",
                abacist_types::shorten(&other.to_uppercase(), 40)
            ));
        }
    };
    // A read-only transaction does not stop a query from writing a file on the server.
    if lower.contains("into") && (has_word(&lower, "outfile") || has_word(&lower, "dumpfile")) {
        return Err("SyntaxError: a query cannot write a file on the server".into());
    }
    Ok(kind)
}

/// The first word after any spaces, brackets and comments.
fn first_word(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '(');
        let end = match sql.as_bytes() {
            [b'#', ..] | [b'-', b'-', ..] => sql.find('\n').map(|at| at + 1),
            [b'/', b'*', ..] => sql[2..].find("*/").map(|at| at + 4),
            _ => return sql.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(""),
        };
        sql = end.map_or("", |end| &sql[end..]);
    }
}

/// The tables of engines with no transactions, such as MyISAM.
const TABLES_WITHOUT_TRANSACTIONS: &str = "
    SELECT t.table_name FROM information_schema.tables t
    LEFT JOIN information_schema.engines e ON e.engine = t.engine
    WHERE t.table_type NOT LIKE '%VIEW' AND t.table_type <> 'SEQUENCE'
      AND coalesce(e.transactions, 'NO') <> 'YES'
      AND t.table_schema NOT IN ('information_schema', 'performance_schema', 'sys')";
/// Each name whose use runs other statements, with their text. That is empty if this user may not
/// see it.
const DEFINITIONS: [&str; 3] = [
    "SELECT table_name, coalesce(view_definition, '') FROM information_schema.views WHERE table_schema NOT IN ('mysql', 'sys')",
    "SELECT event_object_table, coalesce(action_statement, '') FROM information_schema.triggers WHERE trigger_schema <> 'sys'",
    ROUTINES,
];
const ROUTINES: &str = "SELECT routine_name, coalesce(routine_definition, '') FROM information_schema.routines WHERE routine_schema NOT IN ('mysql', 'sys')";

/// The names through which a statement can have an effect that outlasts a rollback.
pub(super) struct Hazards {
    /// The tables with no transactions, and the views, triggers' tables and routines that may lead
    /// to one.
    lasting: Vec<String>,
    /// The stored routines, through which even a query can change rows.
    routines: Vec<String>,
}

impl Hazards {
    pub async fn read(connection: &mut Conn) -> mysql_async::Result<Self> {
        let mut lasting: Vec<String> = connection.query(TABLES_WITHOUT_TRANSACTIONS).await?;
        let mut definitions = Vec::<(String, String)>::new();
        for query in DEFINITIONS {
            definitions.extend(connection.query(query).await?);
        }
        while let Some(at) = definitions.iter().position(|(_, text)| {
            text.is_empty() && !lasting.is_empty() || names_any(text, &lasting)
        }) {
            lasting.push(definitions.swap_remove(at).0);
        }
        let routines = connection.query_map(ROUTINES, |(name, _): (String, String)| name).await?;
        Ok(Self { lasting, routines })
    }

    pub fn calls_a_routine(&self, sql: &str) -> bool {
        names_any(sql, &self.routines)
    }

    pub fn is_irreversible(&self, sql: &str, kind: StatementKind) -> bool {
        let is_called = |name: &String| self.routines.contains(name) && has_word(sql, name);
        match kind {
            StatementKind::Definition => true,
            StatementKind::Change => names_any(sql, &self.lasting),
            StatementKind::Read => self.lasting.iter().any(is_called),
        }
    }
}

fn names_any(text: &str, names: &[String]) -> bool {
    names.iter().any(|name| has_word(text, name) || has_word(text, &name.replace('`', "``")))
}

#[cfg(test)]
mod tests {
    use super::{StatementKind::*, kind_of};
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_statement_is_known_by_its_first_word() {
        for (sql, kind) in [
            ("-- Totals\n(SELECT 1) UNION (SELECT 2)", Some(Read)),
            ("/*/ select */ DROP TABLE t", Some(Definition)),
            ("# select\rselect\ndelete from t", Some(Change)),
            ("WITH old AS (SELECT 1) DELETE FROM t", Some(Change)),
            ("INSERT INTO t VALUES ('outfile')", Some(Change)),
            ("SELECT 1e0INTO/**/OUTFILE '/tmp/x'", None),
            ("/*!COMMIT*/ SELECT 1", None),
            ("SET SESSION TRANSACTION READ WRITE", None),
            ("CALL tidy()", None),
            ("", None),
        ] {
            assert_eq!(kind_of(sql).ok(), kind, "{sql}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn no_comments_hide_a_commit(comments in r"( |\(|/\*[selct é]*\*/|#[selct *]*\n|-- [selct /]*\n)*") {
            let (commit, query) = (comments.clone() + "COMMIT", comments + "SELECT 1");
            prop_assert!(kind_of(&commit).is_err());
            prop_assert_eq!(kind_of(&query), Ok(Read));
        }
    }
}
