//! The tables that a query can use, and the graph of keys between them.

use abacist_data::{Column, Table, stems};

/// The words that one of the dialects does not take as a name without quotes.
const RESERVED: &str = "all and any array as asc between both by case cast check collate column constraint create cross current_date \
    current_time current_user default delete desc distinct do drop else end except exists false fetch for foreign from full grant \
    group having in index inner insert intersect into is join left like limit natural not null offset on only or order outer primary \
    references returning right select set show some table then to transaction true union unique update user using values when where \
    window with";

/// Further words that MySQL reserves, and that tables and columns are often named.
const RESERVED_IN_MYSQL: &str = "change condition database databases div function groups interval key keys lead leave lines \
    load lock long match mod option range rank read release repeat return row rows schema signal system trigger usage write";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Postgres,
    Sqlite,
    DuckDb,
    /// MariaDB's too.
    MySql,
}

impl Dialect {
    /// The character that goes around a name.
    pub(crate) fn quote(self) -> char {
        if self == Self::MySql { '`' } else { '"' }
    }

    /// Whether `sql` may have an escape in a string. Nothing here writes those.
    pub(crate) fn has_escapes(self, sql: &str) -> bool {
        self == Self::MySql && sql.contains('\\')
    }
}

pub struct Schema<'a> {
    pub dialect: Dialect,
    pub tables: Vec<&'a Table>,
}

/// A column, with its table.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub table: &'a Table,
    pub column: &'a Column,
}

impl PartialEq for Field<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.column, other.column)
    }
}

impl std::fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.table.name, self.column.name)
    }
}

/// A foreign key of one column.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key<'a> {
    pub child: Field<'a>,
    pub parent: Field<'a>,
}

impl<'a> Key<'a> {
    /// The table at its other end, if `table` is at one.
    pub fn across_from(&self, table: &Table) -> Option<&'a Table> {
        if self.child.table.name == table.name {
            Some(self.parent.table)
        } else if self.parent.table.name == table.name {
            Some(self.child.table)
        } else {
            None
        }
    }
}

/// What it means to join on two columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pairing {
    /// Both identify the same thing, or they have one name and nothing speaks against it.
    Sound,
    /// Each identifies something, and not the same thing.
    Mismatched,
    /// No key says either.
    Unknown,
}

/// A name in the singular, with no case, gaps or punctuation.
pub(crate) fn loose(name: &str) -> String {
    stems(name).concat()
}

impl<'a> Schema<'a> {
    /// The table that a query reaches by this name, with or without its schema.
    pub(crate) fn table(&self, name: &str) -> Option<&'a Table> {
        let plain = |name: &str| name.replace(['"', '`'], "").to_lowercase();
        let name = plain(name);
        let unqualified = name.strip_prefix("public.").or(name.strip_prefix("main."));
        let is_it =
            |table: &&Table| [Some(&*name), unqualified].contains(&Some(&*plain(&table.name)));
        self.tables.iter().copied().find(is_it)
    }

    /// A column's name, in quotes if it needs them.
    pub(crate) fn quoted(&self, name: &str) -> String {
        let is_among =
            |words: &str| words.split_whitespace().any(|word| word.eq_ignore_ascii_case(name));
        let is_plain = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
            && !is_among(RESERVED)
            && (self.dialect != Dialect::MySql || !is_among(RESERVED_IN_MYSQL))
            && (self.dialect != Dialect::Postgres || !name.contains(char::is_uppercase));
        let mark = self.dialect.quote().to_string();
        if is_plain {
            name.into()
        } else {
            format!("{mark}{}{mark}", name.replace(&mark, &mark.repeat(2)))
        }
    }

    /// A table's name as a query must write it.
    pub(crate) fn table_name(&self, table: &Table) -> String {
        let is_written_out = self.dialect != Dialect::MySql && table.name.contains(['"', '.']);
        if is_written_out { table.name.clone() } else { self.quoted(&table.name) }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = Field<'a>> {
        let tables = self.tables.iter().copied();
        tables.flat_map(|table| table.columns.iter().map(move |column| Field { table, column }))
    }

    pub(crate) fn parent_of(&self, field: Field) -> Option<Field<'a>> {
        let (table, column) = field.column.parent()?;
        let table = self.table(table)?;
        Some(Field { table, column: table.column(column)? })
    }

    /// The keys along which two tables can be joined. One that is a part of a longer key, or that
    /// leads back to its own table, is left out.
    pub(crate) fn keys(&self) -> Vec<Key<'a>> {
        let keys =
            self.fields().filter_map(|child| Some(Key { child, parent: self.parent_of(child)? }));
        let mut keys: Vec<_> =
            keys.filter(|key| key.child.table.name != key.parent.table.name).collect();
        let all = keys.clone();
        keys.retain(|key| {
            let is_another_part = |other: &Key| {
                other.parent != key.parent
                    && other.child.table.name == key.child.table.name
                    && other.parent.table.name == key.parent.table.name
            };
            key.parent.column.is_unique || !all.iter().any(is_another_part)
        });
        keys
    }

    /// The column whose values `field` has: the end of its chain of foreign keys. `None` if it is no
    /// key of any kind.
    fn identity(&self, field: Field<'a>) -> Option<Field<'a>> {
        // Keys can form a ring.
        let chain = std::iter::successors(Some(field), |&own| self.parent_of(own)).take(8);
        let end = chain.last()?;
        let is_a_key = end != field
            || field.column.is_primary_key
            || self.fields().any(|other| self.parent_of(other) == Some(field));
        if is_a_key { Some(end) } else { None }
    }

    pub(crate) fn pairing(&self, one: Field<'a>, other: Field<'a>) -> Pairing {
        let has_one_name = loose(&one.column.name) == loose(&other.column.name)
            && loose(&one.column.name) != "id"
            && one.column.is_number() == other.column.is_number();
        match (self.identity(one), self.identity(other)) {
            (Some(one), Some(other)) if one == other => Pairing::Sound,
            _ if has_one_name => Pairing::Sound,
            (Some(_), Some(_)) => Pairing::Mismatched,
            _ => Pairing::Unknown,
        }
    }
}
