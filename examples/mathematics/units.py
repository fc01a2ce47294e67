import pint

answer = pint.UnitRegistry().Quantity(65, "mile / hour").to("meter / second").magnitude
