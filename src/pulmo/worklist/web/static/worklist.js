import { byId, call, every, isTyping } from "./api.js";
import { acceptUploads } from "./upload.js";

const PAGE = 50;
const SOON_S = 3600;
const filter = byId("filter");
const rows = byId("rows");
const labels = Object.fromEntries([...filter.elements.label.options].map((each) => [each.value, each.text]));
let offset = 0;
let requests = 0;

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const chance = (share) => (share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`);

function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes || "<1"} min`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** The words of a study's row. Everything goes in as text. */
function textsOf(study) {
  const allowed = (Date.parse(study.read_by) - Date.parse(study.received_at)) / 1000;
  const isRoutine = study.priority === "routine";
  const kind = isRoutine && study.status === "ready" && allowed < SOON_S ? "soon" : study.priority;
  const hasResult = study.analysis > 0;
  const showsStatus = study.priority === "attention" || (isRoutine && study.status !== "ready");
  return {
    kind: isRoutine && study.is_overdue ? `${kind} overdue` : kind,
    priority: capital(showsStatus ? study.status : kind),
    patient: study.patient_name ?? study.patient_id ?? "No name",
    id: study.patient_name && study.patient_id,
    description: study.description,
    taken: study.taken,
    label: hasResult || study.reviewed_label ? labels[study.reviewed_label ?? study.label] : null,
    reviewer: study.reviewer && `${study.reviewed_label ? "called" : "seen"} by ${study.reviewer}`,
    covid: hasResult ? chance(study.covid_probability) : null,
    involved: hasResult ? `${study.involvement_percent.toFixed(1)}%` : null,
    grade: study.grade,
    reason: [study.problem, study.reason].filter(Boolean).join(" "),
    waiting: duration(study.waiting_s),
    due: !isRoutine ? null : study.is_overdue ? "overdue" : `due in ${duration(allowed - study.waiting_s)}`,
  };
}

function fill(row, study) {
  const words = textsOf(study);
  const part = (name) => row.querySelector(`[data-part=${name}]`);
  row.className = words.kind;
  if (row.dataset.words === JSON.stringify(words)) return;
  row.dataset.words = JSON.stringify(words);
  for (const [name, text] of Object.entries(words)) part(name)?.replaceChildren(text ?? "");
  const [, alerts, rest] = words.reason.match(/^(URGENT.*Review now\.)?(.*)$/s);
  part("reason").replaceChildren(Object.assign(document.createElement("b"), { textContent: alerts ?? "" }), rest);
  for (const [name, percent] of [["covidBar", 100 * study.covid_probability], ["involvedBar", study.involvement_percent]]) {
    part(name).hidden = !study.analysis;
    part(name).style.setProperty("--share", `${percent}%`);
  }
  part("patient").href = `/studies/${study.id}`;
}

/** Rows are kept and moved, so that an update takes neither the focus nor a click from the reader. */
function show({ studies, total, counts }) {
  const wanted = new Set(studies.map((study) => `study-${study.id}`));
  for (const row of [...rows.children]) if (!wanted.has(row.id)) row.remove();
  studies.forEach((study, place) => {
    const row = byId(`study-${study.id}`) ?? byId("row").content.firstElementChild.cloneNode(true);
    row.id = `study-${study.id}`;
    fill(row, study);
    if (rows.children[place] !== row) rows.insertBefore(row, rows.children[place] ?? null);
  });
  for (const badge of filter.querySelectorAll("[data-count]")) {
    badge.textContent = counts[badge.dataset.count].toLocaleString();
    badge.classList.toggle("some", counts[badge.dataset.count] > 0);
  }
  document.title = `${counts.urgent ? `(${counts.urgent} urgent) ` : ""}Worklist · Pulmo`;
  byId("empty").hidden = studies.length > 0;
  byId("range").textContent = total ? `${offset + 1} to ${offset + studies.length} of ${total.toLocaleString()}` : "";
  byId("previous").hidden = !offset;
  byId("next").hidden = offset + PAGE >= total;
}

async function load() {
  const query = new URLSearchParams([...new FormData(filter)].filter(([, value]) => value));
  byId("export").href = `/api/studies.csv?${query}`;
  const own = ++requests;
  const page = await call("GET", `/api/studies?${query}&limit=${PAGE}&offset=${offset}`).catch(() => null);
  if (own !== requests) return;
  byId("offline").hidden = Boolean(page);
  if (page && offset && !page.studies.length) showPageAt(0);
  else if (page) show(page);
}

function showPageAt(place) {
  offset = place;
  load();
}

filter.oninput = () => showPageAt(0);
filter.onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => showPageAt(offset - PAGE);
byId("next").onclick = () => showPageAt(offset + PAGE);
rows.onclick = (event) => {
  if (!event.target.closest("a") && getSelection().isCollapsed) event.target.closest("tr").querySelector("a").click();
};
addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (isTyping(event) || !(step || event.key === "/")) return;
  event.preventDefault();
  const links = [...rows.querySelectorAll("a")];
  (step ? links[links.indexOf(document.activeElement) + step] : filter.elements.search)?.focus();
});
acceptUploads(load);
every(1000, load);
