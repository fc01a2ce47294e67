import pandas as pd

payments = pd.read_csv("http://127.0.0.1:8765/payments.csv")
payments["paid_on"] = pd.to_datetime(payments["paid_on"], format="mixed")
payments["amount"] = payments["amount"].str.replace(r"[^\d.]", "", regex=True).astype(float)
for row in payments.itertuples():
    query(f"INSERT INTO payment VALUES ({row.id:d}, '{row.paid_on:%Y-%m-%d}', {row.amount:.2f})")
answer = len(payments)
