"use strict";

const byId = (id) => document.getElementById(id);
const table = document.querySelector("table");
const exported = JSON.parse(byId("exports").textContent);
const items = () => [...table.tBodies];
const storageKey = `lcaccel ${document.body.dataset.key}`;
let current = items()[0];
let decisions = {};
let notes = {};
let unsaved = false;

try {
  decisions = JSON.parse(localStorage.getItem(storageKey)) ?? {};
  notes = JSON.parse(localStorage.getItem(`${storageKey} notes`)) ?? {};
} catch {
  // The browser keeps nothing for this page; save() notices, and guards the tab instead.
}

const decisionOf = (item) => decisions[item.dataset.row] ?? "undecided";
const noteOf = (item) => notes[item.dataset.row] ?? "";

function refresh() {
  const words = byId("search").value.trim().toLowerCase();
  const least = Number(byId("least").value);
  const allows = (id, value) => ["", value].includes(byId(id).value);
  const cells = (item) => [...item.rows[0].querySelectorAll("td:not(.number)")];
  const texts = (item) => [...cells(item).map((cell) => cell.textContent), noteOf(item)];
  for (const item of items()) {
    item.dataset.decision = decisionOf(item);
    item.classList.toggle("current", item === current);
    item.hidden = !(
      texts(item).some((text) => text.toLowerCase().includes(words)) &&
      ["", ...item.dataset.groups.split(" ")].includes(byId("group").value) &&
      Number(item.dataset.probability) >= least &&
      allows("verdict", item.dataset.verdict) &&
      allows("decision", decisionOf(item))
    );
    for (const button of item.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === decisionOf(item));
    }
  }
  const count = (decision) => items().filter((item) => decisionOf(item) === decision).length;
  const shown = items().filter((item) => !item.hidden).length;
  byId("counts").value = `${shown} shown, ${count("accepted")} accepted, ${count("rejected")} rejected`;
  byId("plain").disabled = byId("sheet").disabled = count("accepted") === 0;
}

function save() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(decisions));
    localStorage.setItem(`${storageKey} notes`, JSON.stringify(notes));
  } catch {
    unsaved = true;
  }
}

function decide(item, decision) {
  decisions[item.dataset.row] = decision;
  save();
}

// As in every CSV file of results, an apostrophe keeps a spreadsheet from running text as a formula.
function withCell(line, text) {
  const safe = /^(\s*[=+\-@]|['\t\r])/.test(text) ? `'${text}` : text;
  return `${line.slice(0, -1)},"${safe.replaceAll('"', '""')}"\n`;
}

function move(step) {
  const visible = items().filter((item) => !item.hidden || item === current);
  current = visible[visible.indexOf(current) + step] ?? current;
  refresh();
  current?.scrollIntoView({ block: "center" });
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const place = (item) => Number(item.rows[0].cells[heading.cellIndex].dataset.place);
  const missingLast = (a, b) => (place(a) < 0) - (place(b) < 0) || sign * (place(a) - place(b));
  table.append(...items().sort(missingLast));
}

function download(kind) {
  const [header, ...lines] = exported[kind];
  const accepted = items().filter((item) => decisionOf(item) === "accepted");
  // The byte-order mark tells a spreadsheet that the text is UTF-8.
  const parts = [kind === "sheet" ? "\ufeff" : "", withCell(header, table.dataset.noteColumn)];
  parts.push(...accepted.map((item) => withCell(lines[item.dataset.row], noteOf(item))));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  link.download = "accepted.csv";
  link.click();
  unsaved = false;
}

table.addEventListener("click", ({ target }) => {
  const item = target.closest("tbody");
  if (target.closest("th")) {
    sortBy(target.closest("th"));
  } else if (item) {
    current = item;
    if (target.matches("button")) {
      decide(item, decisionOf(item) === target.value ? "undecided" : target.value);
    }
    refresh();
  }
});

table.addEventListener("input", ({ target }) => {
  if (target.matches("textarea")) {
    notes[target.closest("tbody").dataset.row] = target.value;
    save();
  }
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select, textarea");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  }
  const decision = { a: "accepted", r: "rejected" }[event.key];
  if (decision && current && !current.hidden) {
    decide(current, decision);
  }
  if (decision || event.key === "j" || event.key === "k") {
    move(event.key === "k" ? -1 : 1);
  }
});

document.querySelector("nav").addEventListener("input", refresh);
window.addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
for (const kind of Object.keys(exported)) {
  byId(kind).addEventListener("click", () => download(kind));
}
for (const item of items()) {
  item.querySelector("textarea").value = noteOf(item);
}
refresh();
