// Fetches the page again each second, and swaps in the parts that have changed.
const main = document.querySelector("main");
let shown = [...main.children].map((part) => part.outerHTML);

function swap(old, fresh) {
  const folds = fresh.querySelectorAll("details");
  old.querySelectorAll("details").forEach((fold, index) => folds[index]?.toggleAttribute("open", fold.open));
  const focused = [...old.querySelectorAll("a, summary")].indexOf(document.activeElement);
  const scrolled = old.querySelector(".table")?.scrollLeft;
  old.replaceWith(fresh);
  fresh.querySelectorAll("a, summary")[focused]?.focus({ preventScroll: true });
  if (scrolled) fresh.querySelector(".table")?.scrollTo(scrolled, 0);
}

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  if (reply.status >= 500) throw new Error(reply.statusText);
  const parts = [...new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main").children];
  const texts = parts.map((part) => part.outerHTML);
  if (!reply.ok || parts.length !== shown.length) {
    main.replaceChildren(...parts);
    shown = texts;
  }
  [...main.children].forEach((old, index) => {
    const isBeingCopied = !getSelection().isCollapsed && getSelection().containsNode(old, true);
    if (texts[index] === shown[index] || isBeingCopied) return;
    swap(old, parts[index]);
    shown[index] = texts[index];
  });
}

async function keepFresh() {
  if (!document.hidden) document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  setTimeout(keepFresh, 1000);
}
setTimeout(keepFresh, 1000);
