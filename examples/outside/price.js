const page = await browse("http://127.0.0.1:8765/shop.html");
const price = Number((await page.innerText("span.price")).replace("$", ""));
const stock = Number.parseInt(await page.innerText("span.stock"), 10);
await page.screenshot({ path: "shop.png" });
({ price, stock });
