"use strict";

const byId = (id) => document.getElementById(id);
const table = document.querySelector("table");
const exported = JSON.parse(byId("exports").textContent);
const items = () => [...table.tBodies];
const storageKey = `lcaccel ${document.body.dataset.key}`;
let current = items()[0];
let decisions = {};
let unsaved = false;

try {
  decisions = JSON.parse(localStorage.getItem(storageKey)) ?? {};
} catch {
  // The browser keeps nothing for this page; decide() notices, and guards the tab instead.
}

const decisionOf = (item) => decisions[item.dataset.row] ?? "undecided";

function refresh() {
  const words = byId("search").value.trim().toLowerCase();
  const least = Number(byId("least").value);
  const allows = (id, value) => ["", value].includes(byId(id).value);
  const texts = (item) => [...item.rows[0].querySelectorAll("td:not(.number)")];
  for (const item of items()) {
    item.dataset.decision = decisionOf(item);
    item.classList.toggle("current", item === current);
    item.hidden = !(
      texts(item).some((cell) => cell.textContent.toLowerCase().includes(words)) &&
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

function decide(item, decision) {
  decisions[item.dataset.row] = decision;
  try {
    localStorage.setItem(storageKey, JSON.stringify(decisions));
  } catch {
    unsaved = true;
  }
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
  const parts = [kind === "sheet" ? "\ufeff" : "", header];
  parts.push(...accepted.map((item) => lines[item.dataset.row]));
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

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) {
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
refresh();
