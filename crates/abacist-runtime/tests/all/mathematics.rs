//! Python's libraries, and symbolic results.

use crate::{Sandboxes, languages::as_a_models};

#[tokio::test]
async fn the_libraries_are_there() {
    let python = Sandboxes::new();
    for (source, expected) in [
        ("import numpy_financial as npf\nround(npf.pmt(0.005, 360, -200000), 2)", "1199.1"),
        ("import pint\npint.UnitRegistry()('3 km').to('m')", "3000 meter"),
        ("import yaml\nyaml.safe_load('a: [1]')", r#"{"a": [1]}"#),
        (
            "import io, matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.savefig(png := io.BytesIO())\nplt.show()\npng.getvalue()[1:4].decode()",
            "PNG",
        ),
    ] {
        let execution = python.run(source, as_a_models).await;
        assert_eq!(
            execution.result.as_ref().map(|value| value.text()),
            Some(expected),
            "{execution:?}"
        );
    }
}

#[tokio::test]
async fn an_expression_has_its_latex_and_equals_its_other_forms() {
    let python = Sandboxes::new();
    let value = async |expression: &str| {
        let source = format!(
            "from sympy import *\nx, y = symbols('x y')\nf = Function('f')\nanswer = {expression}"
        );
        let execution = python.run(&source, |_| {}).await;
        execution.result.clone().unwrap_or_else(|| panic!("{expression}: {execution:?}"))
    };
    assert_eq!(value("sqrt(x) / 2").await.latex(), Some(r"\frac{\sqrt{x}}{2}"));
    assert_eq!(
        value("__import__('fractions').Fraction(-1, 3)").await.latex(),
        Some(r"-\frac{1}{3}")
    );
    for (one, other, are_equal) in [
        ("(x + 1)**2", "x**2 + 2*x + 1", true),
        ("sin(2*x)", "2*sin(x)*cos(x)", true),
        ("(x**2 - y**2) / (x - y)", "x + y", true),
        ("0.1*x", "x/10", true),
        ("sin(x)**2 + cos(x)**2", "1", true),
        ("Eq(x, 2)", "Eq(2, x)", true),
        ("exp(I*x)", "cos(x) + I*sin(x)", true),
        ("Eq(f(x), 2*exp(x))", "Eq(f(x) - exp(x), exp(x))", true),
        ("sqrt(2) + sqrt(3)", "sqrt(5 + 2*sqrt(6))", true),
        ("[sqrt(2), x*(x + 1)]", "[2**0.5, x**2 + x]", true),
        ("{'a': Rational(1, 4)}", "{'a': 0.25}", true),
        ("Max(x, 1)", "Max(x, 1)", true),
        ("exp(exp(exp(x)))", "exp(exp(exp(x)))", true),
        ("x + 1", "y + 1", false),
        ("x - y", "y - x", false),
        ("sqrt(x**2)", "x", false),
        ("sqrt((x + 20)**2)", "x + 20", false),
        ("sqrt(x*y)", "sqrt(x)*sqrt(y)", false),
        ("Max(x, -1000)", "x", false),
        ("x + Rational(1, 10**15)", "x", false),
        ("x / 10**90", "x / 10**91", false),
        ("Eq(x, 1)", "x - 1", false),
        ("x > 1", "x < 1", false),
        ("pi", "3.14159", false),
    ] {
        assert_eq!(
            value(one).await.is_same_as(&value(other).await),
            are_equal,
            "{one} and {other}"
        );
    }
}
