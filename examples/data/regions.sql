SELECT region, sum(sales) AS sales FROM sales GROUP BY region ORDER BY region;
