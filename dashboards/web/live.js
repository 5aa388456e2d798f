"use strict";
// Keeps a page up to date. The server renders it again, and each part marked data-live is replaced if it changed.

const SECONDS = { active: 2, idle: 6, patience: 20 };
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const rendered = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));
const banner = document.getElementById("connection");
const followed = rendered.size > 0;
const scriptsLoaded = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
let heard = new Date();
let round = 0;
let timer;
let isOver = false;

function localise(root) {
  for (const time of root.querySelectorAll("time")) time.textContent = clock.format(new Date(time.dateTime));
}

// What tells an element from the others, across two renderings.
function identity(element) {
  return element.id || element.getAttribute("href") || element.ariaLabel || element.textContent;
}

// The reader's focus, open details, scrolling and zoom outlast the replacement.
function replacePart(part, fresh) {
  const counterpart = (old) => [...fresh.querySelectorAll(old.localName)].find((one) => identity(one) === identity(old));
  const focused = part.contains(document.activeElement) && counterpart(document.activeElement);
  const scrolled = [...part.querySelectorAll(".scroll")].map((old) => [counterpart(old), old.scrollLeft, old.scrollTop]);
  for (const old of part.querySelectorAll("details[open]")) counterpart(old)?.setAttribute("open", "");
  const changed = new Set(fresh.querySelectorAll(".plot"));
  for (const old of part.querySelectorAll(".plot")) {
    const next = counterpart(old);
    if (!changed.delete(next)) {
      Plotly.purge(old);
      continue;
    }
    if (old.dataset.figure !== next.dataset.figure) changed.add(old);
    old.dataset.figure = next.dataset.figure;
    old.style.height = next.style.height;
    next.replaceWith(old);
  }
  localise(fresh);
  Object.assign(part.dataset, fresh.dataset);
  part.replaceChildren(...fresh.childNodes);
  for (const [element, left, top] of scrolled) element?.scrollTo(left, top);
  if (focused) focused.focus({ preventScroll: true });
  return Promise.all([...changed].map((plot) => draw(plot)));
}

function update(id, fresh) {
  if (rendered.get(id) === fresh.outerHTML) return;
  rendered.set(id, fresh.outerHTML);
  return replacePart(document.getElementById(id), fresh);
}

function announce(words) {
  banner.hidden = !words;
  if (banner.textContent !== words) banner.textContent = words;
}

// Only the latest round may change the page. An answer to any other comes too late, and so does its failure.
async function ask(address, own) {
  const answer = await fetch(address, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(1000 * SECONDS.patience) });
  const page = parse(await answer.text());
  if (own !== round) throw new Error();
  if (answer.redirected) location.reload();
  if (answer.redirected || !answer.ok) throw Object.assign(new Error(), { words: page.getElementById("error")?.textContent });
  return page;
}

async function refresh({ figuresOnly = false } = {}) {
  if (isOver) return;
  const own = ++round;
  clearTimeout(timer);
  await scriptsLoaded;
  try {
    if (!figuresOnly) {
      const page = await ask(location.href, own);
      for (const fresh of page.querySelectorAll("[data-live]")) update(fresh.id, fresh);
      heard = new Date();
      announce("");
      showTicks();
    }
    const part = document.querySelector("[data-source]");
    if (part && document.getElementById("trials")) await update(part.id, (await ask(part.dataset.source, own)).body);
  } catch (error) {
    if (own === round) announce(error.words ?? `The server does not answer. This is how things stood at ${clock.format(heard)}. Trying again.`);
  }
  if (own !== round) return;
  document.body.classList.add("loaded");
  schedule();
}

// A server that ends with its study says so first, and waits for this page to ask once more, even in a hidden tab.
function awaitClosing(address) {
  const source = new EventSource(address);
  source.onmessage = async ({ data: words }) => {
    const last = followed && refresh();
    isOver = true;
    await last;
    source.close();
    announce(words);
    banner.classList.add("calm");
  };
}

function schedule() {
  const active = document.querySelector("[data-active]:not([data-active='0'])");
  timer = setTimeout(() => document.hidden || refresh(), 1000 * (active ? SECONDS.active : SECONDS.idle));
}

function show(address) {
  history.replaceState(history.state, "", address);
  return refresh();
}

// A study stays ticked while a search hides it, and on coming back to the list.
const ticked = new Set(history.state?.ticked);
function showTicks() {
  const form = document.getElementById("compare");
  if (!form) return;
  for (const box of document.querySelectorAll("#studies input")) box.checked = ticked.has(box.value);
  const fields = [...ticked].map((value) => Object.assign(document.createElement("input"), { type: "hidden", name: "name", value }));
  form.querySelector("span").replaceChildren(...fields);
  Object.assign(form.querySelector("button"), { disabled: ticked.size < 2, textContent: `Compare ${ticked.size || ""}` });
}

// A mark or a cell leads to its trial.
const linked = new WeakSet();
document.addEventListener("drawn", ({ target: plot }) => {
  if (!plot.closest("[data-trial]") || linked.has(plot)) return;
  linked.add(plot);
  plot.on("plotly_click", ({ points: [point] }) => {
    const cells = plot.closest("[data-cells]")?.dataset.cells;
    const trial = point.customdata !== undefined && plot.closest("[data-trial]").dataset.trial + point.customdata;
    const address = cells ? JSON.parse(cells)[`${point.y},${point.x}`] : trial;
    if (address) location.assign(address);
  });
});
document.addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const view = event.target.closest("a[data-view]");
  if (view) {
    event.preventDefault();
    // Another page of a table is read from its top.
    show(view.href).then(() => {
      document.getElementById(view.dataset.view)?.focus({ preventScroll: true });
      document.getElementById(view.dataset.view)?.closest("section").scrollIntoView();
    });
  } else if (!event.target.closest("a") && getSelection().isCollapsed) {
    event.target.closest(".linked tbody tr")?.querySelector("a").click();
  }
});
document.getElementById("query")?.addEventListener("input", ({ target }) => {
  show(target.value ? `./?${new URLSearchParams({ q: target.value })}` : "./");
});
document.getElementById("studies")?.addEventListener("change", ({ target: box }) => {
  if (box.checked) ticked.add(box.value);
  else ticked.delete(box.value);
  history.replaceState({ ticked: [...ticked] }, "");
  showTicks();
});
document.addEventListener("visibilitychange", () => followed && !document.hidden && refresh());

localise(document);
showTicks();
if (banner.dataset.closing) awaitClosing(banner.dataset.closing);
if (followed) refresh({ figuresOnly: true });
else document.body.classList.add("loaded");
