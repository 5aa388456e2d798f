"use strict";
// Sends forms and fetches downloads without leaving the page, and says beside each how it went.

// By area: the request that is under way. By file input: its files, which it does not keep, so that it reports
// the same file when that is chosen again.
const pending = new WeakMap();
const chosenFiles = new WeakMap();
// By file name: what has been entered about that file, which outlasts reading it again.
const entered = new Map();

function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

function areaOf(element) {
  return element.closest("dialog, .actions") ?? element.closest("form");
}

function say(area, working, ...problem) {
  area.querySelector(".working").textContent = working;
  area.querySelector(".problem[role=alert]").replaceChildren(...problem);
}

// Gives up an answer that would now be out of date. A change is waited for.
function abandon(area) {
  if (area.ariaBusy) return;
  pending.get(area)?.abort();
  say(area, "");
}

// Runs `work`, and shows its error. One that `changes` something locks the area; any other gives way to the next.
async function attempt(element, words, changes, work) {
  const area = areaOf(element);
  if (area.ariaBusy) return;
  abandon(area);
  const own = new AbortController();
  pending.set(area, own);
  area.ariaBusy = changes ? "true" : null;
  say(area, words);
  const problem = await work(own.signal).then(() => [], explain);
  if (own.signal.aborted) return;
  area.ariaBusy = null;
  say(area, "", ...problem);
}

function explain(error) {
  if (error.cause !== "signed out") return [error instanceof TypeError ? "The server does not answer. Try again shortly." : error.message];
  const link = Object.assign(document.createElement("a"), { href: "sign-in", target: "_blank", textContent: "Sign in, in a new tab" });
  return ["You have been signed out. ", link, ", and then try again here. What you have entered stays."];
}

async function request(address, options) {
  const answer = await fetch(address, { ...options, headers: { Accept: "text/html, */*" } });
  if (answer.ok && !answer.redirected) return answer;
  if (answer.redirected || answer.status === 401) throw new Error("", { cause: "signed out" });
  const text = await answer.text();
  const isJson = answer.headers.get("content-type")?.includes("json");
  const words = isJson ? JSON.parse(text).detail : parse(text).getElementById("error")?.textContent;
  throw new Error(words ?? `The server answered ${answer.status} ${answer.statusText}.`);
}

function save(content, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function filesOf(form) {
  return chosenFiles.get(document.getElementById(form.dataset.file)) ?? [];
}

async function fieldsOf(form) {
  const fields = new FormData();
  for (const [name, value] of new FormData(form)) if (value) fields.append(name, value);
  // A browser reports the server's early refusal of a large upload only as a broken connection.
  let room = document.getElementById(form.dataset.file)?.dataset.mostBytes;
  for (const file of filesOf(form)) {
    if ((room -= file.size) < 0) throw new Error("That is more than the server takes. Send a part of it, or ask its operator to raise the limit.");
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`${file.name} has changed since it was chosen. Choose it again: it is read anew, and what you have entered stays.`);
    });
    fields.append("data", file);
  }
  return fields;
}

async function send(form, address, signal) {
  const shown = document.getElementById(form.dataset.shows);
  shown?.replaceChildren();
  const answer = await request(address, { method: "POST", body: await fieldsOf(form), signal });
  const text = await answer.text();
  if (signal.aborted) return;
  if (answer.headers.get("content-type").includes("json")) return location.assign(JSON.parse(text).next);
  shown.replaceChildren(...parse(text).body.childNodes);
  const about = shown.querySelector("[data-of]");
  if (about) enterAgain(about);
}

function keyOf(control) {
  return JSON.stringify([control.name, control.type === "checkbox" && control.value]);
}

function remember(control) {
  const { of: file } = control.form.dataset;
  if (!entered.has(file)) entered.set(file, new Map());
  entered.get(file).set(keyOf(control), { value: control.value, checked: control.checked });
}

// The list of elements is live, so it takes in the fields that a target brings.
function enterAgain(form) {
  for (const control of form.elements) {
    const earlier = entered.get(form.dataset.of)?.get(keyOf(control));
    if (!earlier || (control.options && ![...control.options].some(({ value }) => value === earlier.value))) continue;
    Object.assign(control, earlier).dispatchEvent(new Event("change", { bubbles: true }));
    control.closest("details")?.setAttribute("open", "");
  }
}

// Only the parts that tell of the reading are replaced, so the form can be filled in meanwhile.
async function readAgain({ form, dataset }, signal) {
  await new Promise((resolve) => setTimeout(resolve, 400)); // Arrow keys pass over each choice.
  const text = await (await request(dataset.rereads, { method: "POST", body: await fieldsOf(form), signal })).text();
  if (signal.aborted) return;
  for (const fresh of parse(text).querySelectorAll("[data-read]")) form.querySelector(`#${fresh.id}`)?.replaceWith(fresh);
}

// What the form showed was of its earlier contents.
function renew(form) {
  abandon(areaOf(form));
  document.getElementById(form.dataset.shows).replaceChildren();
  if ("onChange" in form.dataset && filesOf(form).length) form.requestSubmit();
}

function choose(input, files) {
  chosenFiles.set(input, files);
  input.value = "";
  const line = document.getElementById(`${input.id}-chosen`);
  line.hidden = !files.length;
  line.firstElementChild.textContent = files.length > 1 ? `${files.length} files` : files[0]?.name;
  renew(input.form);
}

function openDialog(dialog) {
  const form = dialog.querySelector("form");
  if (!form.dataset.shows && !dialog.ariaBusy) {
    form.reset();
    say(dialog, "");
  }
  dialog.showModal();
}

function selectLine(number) {
  const text = document.getElementById("text");
  const lines = text.value.split("\n").slice(0, number);
  const end = lines.join("\n").length;
  text.focus();
  text.setSelectionRange(end - lines.at(-1).length, end);
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.dataset.send) return;
  event.preventDefault();
  const other = submitter?.getAttribute("formaction");
  const words = submitter?.dataset.send ?? form.dataset.send;
  attempt(form, words, other || !form.dataset.shows, (signal) => send(form, other ?? form.getAttribute("action"), signal));
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("a, button");
  const { opens, closes, fetch: words, saves, removes, text, line } = control?.dataset ?? {};
  if (opens) openDialog(document.getElementById(opens));
  if (closes !== undefined) control.closest("dialog").close();
  if (saves) save(new Blob([text]), saves);
  if (removes) choose(document.getElementById(removes), []);
  if (line) selectLine(Number(line));
  if (words) {
    event.preventDefault();
    attempt(control, words, true, async () => save(await (await request(control.href)).blob(), control.download));
  }
});

document.addEventListener("change", ({ target }) => {
  const { explains, rereads } = target.dataset;
  const preset = target.id === "preset" && target.selectedOptions[0].dataset.text;
  if (preset) document.getElementById("text").value = preset;
  if (target.type === "file") choose(target, [...target.files]);
  else if (preset || target.matches("[data-on-change] *")) renew(target.form);
  if (explains) document.getElementById(explains).replaceChildren(document.getElementById(`${explains}-${target.selectedIndex}`).content.cloneNode(true));
  if (rereads) attempt(target, "Reading the table with this target…", false, (signal) => readAgain(target, signal));
});

// A plan is of the text that was checked. Problems stay in view while they are mended.
document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.of) remember(target);
  if (target.id !== "text") return;
  if (document.querySelector("#plan .problem")) abandon(target.form);
  else renew(target.form);
});

for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    const zone = event.target.closest?.(".drop");
    if (!zone) return;
    event.preventDefault();
    zone.classList.toggle("over", kind === "dragover");
    if (kind === "drop") choose(zone.control, [...event.dataTransfer.files]);
  });
}
