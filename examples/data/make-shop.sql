ATTACH 'shop.duckdb';
CREATE TABLE shop.orders AS FROM sales;
DETACH shop;
