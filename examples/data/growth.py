import matplotlib.pyplot as plt

rows = query("SELECT product, quarter, sum(sales) AS sales FROM orders GROUP BY product, quarter")
table = rows.pivot(index="quarter", columns="product", values="sales")
growth = table[table.sum().nlargest(5).index].pct_change().dropna() * 100
growth.plot.bar(title="Quarterly growth of the top 5 products", ylabel="%", rot=0)
plt.show()
