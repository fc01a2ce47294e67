npv, discount = -10_000.0, 1.0
for flow, rate in [(4000, 0.05), (5000, 0.06), (6000, 0.08)]:
    discount *= 1 + rate
    npv += flow / discount
answer = round(npv, 2)
