// A program of abacist's own: lists what a page shows, each part under a selector that finds it.

function outline(showsText) {
  const named = (element) => {
    const mark = ["data-testid", "itemprop", "name"].find((name) => element.hasAttribute(name));
    const classes = [...element.classList].slice(0, 2).map((name) => `.${CSS.escape(name)}`);
    if (element.id) return `#${CSS.escape(element.id)}`;
    const own = mark ? `[${mark}=${JSON.stringify(element.getAttribute(mark))}]` : classes.join("");
    return element.localName + own;
  };
  const selectorOf = (element) => {
    const anchor = element.parentElement?.closest("[id], [class]");
    const isUnique = document.querySelectorAll(named(element)).length === 1;
    return isUnique || !anchor ? named(element) : `${named(anchor)} ${named(element)}`;
  };
  const texts = new Map();
  for (const element of [...document.body.querySelectorAll("*")].slice(0, 5000)) {
    const own = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE);
    const hasText = own.some((node) => node.data.trim());
    const isControl = element.matches("button, input, select, textarea");
    if ((!hasText && !isControl) || !element.checkVisibility()) continue;
    const selector = selectorOf(element);
    const text = (element.innerText || element.placeholder || "").replace(/\s+/g, " ").trim();
    if (!texts.has(selector)) texts.set(selector, []);
    texts.get(selector).push(JSON.stringify(text.slice(0, 80)));
  }
  const line = ([selector, all]) => {
    const count = all.length > 1 ? ` (${all.length} of them)` : "";
    return `- ${selector}${count}${showsText ? `: ${all.slice(0, 3).join(", ")}` : ""}`;
  };
  return [...texts].map(line).join("\n") || "(it shows no text)";
}

const [url, showsText] = process.argv.slice(2);
browse(url).then((page) => page.evaluate(outline, showsText === "true"));
