from decimal import ROUND_HALF_UP, Decimal

balance = Decimal("12500") * (1 + Decimal("0.042") / 12) ** (12 * 9)
answer = balance.quantize(Decimal("0.01"), ROUND_HALF_UP)
