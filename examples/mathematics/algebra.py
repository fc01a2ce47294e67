import sympy as sp

x = sp.symbols("x")
answer = sp.solve(sp.Eq(x**2 - 7 * x + 10, 0), x)
