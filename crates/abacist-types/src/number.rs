//! Numbers as text.

/// A float with at most 15 significant digits, which hides binary noise, and with no `.0`.
///
/// A large one that this rounds has an exponent: zeros in place of its last digits would make it
/// look like an exact integer.
pub(crate) fn float_text(number: f64) -> String {
    if number == 0.0 {
        return "0".into();
    }
    let (scientific, rounded) = (format!("{number:.14e}"), rounded_text(number));
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    match exponent.parse::<i32>().unwrap_or(0) {
        -7..15 => rounded,
        15..21 if rounded == format!("{number:.0}") => rounded,
        _ => format!("{}e{exponent}", mantissa.trim_end_matches('0').trim_end_matches('.')),
    }
}

fn rounded_text(number: f64) -> String {
    format!("{number:.14e}").parse().unwrap_or(number).to_string()
}

/// Whether [`float_text`] would drop more than noise: the cents of a very large sum, say.
pub(crate) fn loses_real_digits(number: f64) -> bool {
    let exact = number.to_string();
    let decimals = exact.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    decimals <= 4 && number.abs() >= 1.0 && float_text(number) != exact
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` is how an integer prints: no plus sign and no leading zero.
pub(crate) fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    is_digits(digits) && (text == "0" || !digits.starts_with('0'))
}

/// Whether `text` is an integer with an optional fraction, and no exponent.
pub(crate) fn is_decimal(text: &str) -> bool {
    match text.split_once('.') {
        Some((whole, fraction)) => (is_integer(whole) || whole == "-0") && is_digits(fraction),
        None => is_integer(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_without_noise() {
        for (number, text) in [
            (48150.0, "48150"),
            (0.1 + 0.2, "0.3"),
            (-0.0, "0"),
            (17.999999999999996, "18"),
            (1.0 / 3.0, "0.333333333333333"),
            (-2.5e-5, "-0.000025"),
            (1e20, "100000000000000000000"),
            (3f64.powi(35), "5.00315450989997e16"),
            (6.02214076e23, "6.02214076e23"),
            (1e-9, "1e-9"),
            (f64::MAX, "1.79769313486232e308"),
        ] {
            assert_eq!(float_text(number), text);
        }
    }
}
