from datetime import date

answer = (date(2024, 3, 5) - date(2023, 11, 20)).days
