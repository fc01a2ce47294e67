//! What the words of a column's name say about its cells.
//!
//! They only tip a choice that the cells leave open, such as whether `1.10` is a price or a code.

use abacist_formats::cell::is_digits;

/// Words that name amounts. Like each list here, it is in lower case, with spaces between the
/// words.
const AMOUNTS: &str = "amount amt price prices cost costs total subtotal sum balance revenue sales income profit margin \
    expense expenses spend budget actual fee fees charge tax vat discount salary wage wages pay payment paid debit credit \
    qty quantity count units stock volume weight mass height width length depth area distance speed temperature \
    temp age score points rating rate ratio percent percentage pct share average avg mean hours minutes seconds days fte \
    population headcount usd eur gbp jpy chf kg km \
    betrag preis kosten umsatz summe saldo menge anzahl gewicht montant prix coût quantité poids solde importe precio \
    coste cantidad peso monto preço valor quantidade prezzo importo quantità bedrag prijs aantal cena kwota \
    цена сумма количество стоимость вес";
const AMOUNT_ENDINGS: &str = "betrag preis kosten umsatz summe menge gewicht 金額 金额 価格 价格 単価 单价 数量 売上 人数 금액 가격 수량";
const CODES: &str = "id ids code codes sku skus account acct gl ledger version ver release revision rev build firmware \
    section subsection clause chapter article paragraph para wbs outline item part model serial ref reference key \
    isbn ean upc gtin barcode iban zip zipcode postcode postal phone telephone tel mobile fax icd icd9 icd10 cpt hs \
    naics sic nace dewey lot batch invoice ticket centre center control requirement diagnosis tariff ext extension \
    konto kontonummer artikel nummer nr plz compte référence cuenta código codigo versión codice conto \
    код счет счёт артикул версия номер";
const CODE_ENDINGS: &str = "nummer konto code コード 番号 编号 编码 代码 品番 번호 코드";
/// After another word, as in `part no`, these make a code.
const NUMBER_WORDS: &str = "no num number";
/// The word before one of these says what a column is, as in `price per item` and `code du pays`.
const PREPOSITIONS: &str = "per by in of de du del pro je";
/// What rows are of, and so what often heads the first column.
const SUBJECTS: &str = "name names region country state city town county district area territory market branch store \
    site location office department dept division team group unit company firm customer client vendor supplier employee \
    person staff player student product service item line category type kind class segment brand sector industry metric \
    measure indicator series variable label title description status month quarter week day date time year period \
    size term dose rank pos position nation club rider driver email address phone owner manager currency centre center \
    land stadt kunde produkt monat jahr datum pays ville nom produit mois país ciudad nombre producto mes fecha";
const BIRTHS: &str = "birth birthday birthdate dateofbirth born dob bday geburtsdatum geburtstag geboren naissance nacimiento \
    nascimento nascita geboortedatum рождения died death founded established hired joined";
const FUTURES: &str =
    "expiry expires expiration exp maturity matures due until deadline renewal retirement end ends";
const DAYS: &str = "date day joined created updated ordered shipped posted placed start end due born dob datum fecha";
const DURATIONS: &str =
    "duration hours hrs elapsed spent worked overtime length runtime dauer stunden durée duración";
const STATEMENT_LINES: &str = "revenue revenues sales income turnover cost costs cogs expense expenses expenditure opex capex \
    overheads profit margin earnings assets liabilities equity capital cash debt receipts payments inflows outflows \
    operating umsatz erlöse erträge aufwand aufwendungen aktiva passiva charges produits ingresos gastos";

/// The names of a financial statement's lines that follow from the others, and are no plain totals.
const RESULTS: &str =
    "profit loss income margin earnings ebit ebitda surplus result net gewinn ergebnis";
const STATISTICS: &str = "min max minimum maximum median count stdev std sd variance";

/// What a column's name says that its cells are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ColumnRole {
    /// Quantities, to add up or compare.
    Amount,
    /// Something that names a thing, whose spelling matters.
    Code,
    Unknown,
}

/// The words of a text, in lower case. `InvoiceLine` is two.
pub(crate) fn split(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (letter, before) in text.chars().zip([' '].into_iter().chain(text.chars())) {
        if letter.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// The words of a text in the singular, by the rules for most English nouns. `InvoiceLines` gives
/// `invoice` and `line`.
pub fn stems(text: &str) -> Vec<String> {
    let singular = |word: String| {
        if let Some(start) = word.strip_suffix("ies").filter(|start| start.len() > 1) {
            format!("{start}y")
        } else if ["sses", "shes", "ches", "xes"].iter().any(|ending| word.ends_with(ending)) {
            word[..word.len() - 2].into()
        } else if word.len() > 2 && !["ss", "us", "is"].iter().any(|ending| word.ends_with(ending))
        {
            word.strip_suffix('s').unwrap_or(&word).into()
        } else {
            word
        }
    };
    split(text).into_iter().map(singular).collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn has_any(list: &str, text: &str) -> bool {
    split(text).iter().any(|word| is_among(list, word))
}

/// The role that a column's name suggests. The last word decides, as in `account balance` and `tax
/// code`. What is in brackets is a unit.
pub(crate) fn role(name: &str) -> ColumnRole {
    let mut words = split(name.split(['(', '[']).next().unwrap_or(name));
    words.retain(|word| !is_digits(word));
    let of_word = |word: &str| {
        let ends_in = |list: &str| list.split_whitespace().any(|ending| word.ends_with(ending));
        if is_among(AMOUNTS, word) || ends_in(AMOUNT_ENDINGS) {
            ColumnRole::Amount
        } else if is_among(CODES, word) || ends_in(CODE_ENDINGS) {
            ColumnRole::Code
        } else {
            ColumnRole::Unknown
        }
    };
    if let Some(link) = words.iter().skip(1).position(|word| is_among(PREPOSITIONS, word)) {
        let head = &words[link];
        let counts = is_among(NUMBER_WORDS, head) && words[link + 1] == "of";
        return if counts { ColumnRole::Amount } else { of_word(head) };
    }
    match &words[..] {
        [] => ColumnRole::Unknown,
        [_, .., last] if is_among(NUMBER_WORDS, last) => ColumnRole::Code,
        [first, _, ..] if is_among("code código codigo codice код номер", first) => {
            ColumnRole::Code
        }
        [.., last] => of_word(last),
    }
}

/// Whether `text` is short, and names what rows are of, as `Region` and `Cost centre` do.
pub(crate) fn names_a_subject(text: &str) -> bool {
    let words = split(text);
    words.len() <= 3 && words.last().is_some_and(|last| is_among(SUBJECTS, last))
}

/// Whether `text` is of the kind that people call columns.
pub(crate) fn is_a_usual_name(text: &str) -> bool {
    names_a_subject(text)
        || split(text).len() <= 4 && role(text) != ColumnRole::Unknown
        || text == "value"
}

/// Whether a column's name says that its dates are all in the past.
pub(crate) fn is_of_births(name: &str) -> bool {
    has_any(BIRTHS, name)
}

/// Whether a column's name says that its dates may be far ahead.
pub(crate) fn is_of_the_future(name: &str) -> bool {
    has_any(FUTURES, name)
}

pub(crate) fn is_of_days(name: &str) -> bool {
    has_any(DAYS, name)
}

pub(crate) fn is_of_durations(name: &str) -> bool {
    has_any(DURATIONS, name)
}

/// Whether `label` is a line of a financial statement.
pub(crate) fn is_of_a_statement(label: &str) -> bool {
    has_any(STATEMENT_LINES, label)
}

pub(crate) fn is_of_a_result(label: &str) -> bool {
    has_any(RESULTS, label)
}

pub(crate) fn is_a_statistic(label: &str) -> bool {
    is_among(STATISTICS, &label.trim_end_matches([':', '.']).to_lowercase())
}

pub(crate) fn is_a_coordinate(name: &str) -> bool {
    has_any("lat lon lng latitude longitude", name)
}
