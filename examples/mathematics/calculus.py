import sympy as sp

x = sp.symbols("x")
answer = sp.diff(x**3 * sp.sin(x), x)
