import sympy as sp

x = sp.symbols("x")
y = sp.Function("y")
answer = sp.dsolve(sp.Eq(y(x).diff(x), 3 * y(x)), y(x), ics={y(0): 5}).rhs
