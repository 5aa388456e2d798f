"use strict";
// Sends forms and fetches downloads without leaving the page, and says beside each how it went.

function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

// Runs `work` with the buttons around `element` locked, and shows its error.
async function attempt(element, words, work) {
  const area = element.closest("dialog, .actions") ?? element.closest("form");
  if (area.ariaBusy === "true") return;
  const [working, problem] = [".working", ".problem[role=alert]"].map((kind) => area.querySelector(kind));
  [area.ariaBusy, working.textContent, problem.textContent] = ["true", words, ""];
  try {
    await work();
  } catch (error) {
    problem.textContent = error instanceof TypeError ? "The server does not answer, or the file is too large for it." : error.message;
  }
  [area.ariaBusy, working.textContent] = [null, ""];
}

async function request(address, options = {}) {
  const answer = await fetch(address, { ...options, headers: { Accept: "text/html, */*" } });
  if (answer.ok && !answer.redirected) return answer;
  if (answer.redirected || answer.status === 401) throw new Error("You have been signed out. Reload the page to sign in.");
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

function fieldsOf(form, address) {
  const fields = new FormData();
  for (const [name, value] of new FormData(form)) if (value instanceof File ? value.name : value) fields.append(name, value);
  if (form.dataset.fileFrom) fields.set("data", document.getElementById(form.dataset.fileFrom).files[0]);
  if (address === "/api/v1/studies") fields.set("study", new File([fields.get("text")], "study.yaml"));
  return fields;
}

async function send(form, address) {
  const shown = document.getElementById(form.dataset.shows);
  shown?.replaceChildren();
  const answer = await request(address, { method: "POST", body: fieldsOf(form, address) });
  if (answer.headers.get("content-type").includes("html")) return shown.replaceChildren(...parse(await answer.text()).body.childNodes);
  const { next, status } = await answer.json();
  location.assign(next ?? `/study?${new URLSearchParams({ name: status.name })}`);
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
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  attempt(form, submitter?.dataset.send ?? form.dataset.send, async () => {
    try {
      await send(form, address);
    } catch (error) {
      // A study file that was refused is checked, which puts each error beside its line.
      if (address !== "/api/v1/studies" || !error.message.startsWith("study.yaml, line")) throw error;
      await send(form, form.getAttribute("action"));
    }
  });
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("a, button");
  const { opens, closes, fetch: words, saves, text, line } = control?.dataset ?? {};
  if (opens) document.getElementById(opens).showModal();
  if (closes !== undefined) control.closest("dialog").close();
  if (saves) save(new Blob([text], { type: "text/csv" }), saves);
  if (line) selectLine(Number(line));
  if (words) {
    event.preventDefault();
    attempt(control, words, async () => save(await (await request(control.href)).blob(), control.download));
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.files?.length && "onFile" in target.form.dataset) target.form.requestSubmit();
  const chosen = target.selectedOptions?.[0]?.dataset;
  if (target.dataset.explains) document.getElementById(target.dataset.explains).textContent = chosen.words;
  if (target.id === "preset" && chosen.text) {
    document.getElementById("text").value = chosen.text;
    document.getElementById("plan").replaceChildren();
  }
});

for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    const zone = event.target.closest?.(".drop");
    if (!zone) return;
    event.preventDefault();
    zone.classList.toggle("over", kind === "dragover");
    if (kind !== "drop") return;
    zone.control.files = event.dataTransfer.files;
    zone.control.dispatchEvent(new Event("change", { bubbles: true }));
  });
}
