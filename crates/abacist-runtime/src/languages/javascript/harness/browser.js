// Chromium, for a program that was granted the browser.

const FLAGS = [
  // Its one peer is the proxy, which checks the real certificates.
  "--ignore-certificate-errors",
  "--disable-gpu",
  "--disable-quic",
  "--no-zygote",
];
// Only pages get the proxy. What Chromium asks for by itself ends here, inside the sandbox.
const NOWHERE = { server: "http://127.0.0.1:9" };
const TIME_TO_FIND_MS = 10_000;
const TIME_TO_SETTLE_MS = 5000;

/** Returns what closes the browser that `browse` has opened. */
function furnishBrowser(executablePath) {
  const { chromium } = globalThis.require("playwright-core");
  const launch = chromium.launch.bind(chromium);
  const proxy = process.env.HTTP_PROXY ? { server: process.env.HTTP_PROXY } : undefined;
  chromium.launch = async ({ channel: _, args = [], ...options } = {}) => {
    const own = { executablePath, proxy: NOWHERE, headless: true, args: [...FLAGS, ...args] };
    const launched = await launch({ ...options, ...own });
    const newContext = launched.newContext.bind(launched);
    launched.newContext = (given) => newContext({ ...given, proxy });
    return launched;
  };
  let browser;
  globalThis.browse = async (url) => {
    browser ??= chromium.launch();
    const page = await (await browser).newPage();
    const reply = await page.goto(url);
    if (reply?.status() >= 400) {
      throw new Error(
        `${url} gave status ${reply.status()}: ${(await reply.text()).slice(0, 200)}`,
      );
    }
    // A page that polls is never idle.
    await page.waitForLoadState("networkidle", { timeout: TIME_TO_SETTLE_MS }).catch(() => {});
    page.setDefaultTimeout(TIME_TO_FIND_MS);
    return page;
  };
  return async () => (await browser)?.close();
}

module.exports = { furnishBrowser };
